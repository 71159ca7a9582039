package e2e

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mqttdb/internal/testbed"
)

// A kill cannot show a missing sync, as the kernel still has the data. The system calls can.
func TestTheSyncComesBeforeThePublication(t *testing.T) {
	strace := testbed.Need(t, "strace")
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		const syncs = "msync,fsync,fdatasync"
		path := filepath.Join(t.TempDir(), "trace")
		cmd := s.Command()
		// -D leaves the server our own child. A slow sync lets whatever does not wait for it get ahead.
		cmd.Path, cmd.Args = strace, append([]string{
			"strace", "-D", "-f", "-xx", "-s", "4096", "-o", path,
			"-e", "trace=read,write,writev," + syncs, "-e", "inject=" + syncs + ":delay_enter=20000",
		}, cmd.Args...)
		s.StartCommand(cmd)

		c := s.Connect("$db/doc/#")
		sizes := []int{10, 2000, 10, 2000, 10, 2000} // badger keeps small and large values in different files
		for i, size := range sizes {
			c.Publish(fmt.Sprint("$db/set/traced/", i), noise(size))
			settle(c)
		}
		s.Stop()

		text, err := os.ReadFile(path)
		must(t, err)
		for i := range sizes {
			checkOrder(t, strings.Split(string(text), "\n"), fmt.Sprint("traced/", i))
		}
	}, testbed.Tuned)
}

var (
	// strace splits a call over two lines if another thread's call comes between.
	readEnds    = regexp.MustCompile(`^\d+ +(read\(|<\.\.\. read resumed)`)
	writeStarts = regexp.MustCompile(`^\d+ +writev?\(`)
	syncStarts  = regexp.MustCompile(`^\d+ +(msync\(.*MS_SYNC|fsync\(|fdatasync\()`)
	syncEnds    = regexp.MustCompile(`^\d+ +(<\.\.\. )?(msync|fsync|fdatasync)\b.*= 0`)
)

// checkOrder requires a whole sync between the reading of
// a command and the first sign of it: its document or its acknowledgement.
func checkOrder(t *testing.T, trace []string, id string) {
	t.Helper()
	find := func(call *regexp.Regexp, data string) int {
		t.Helper()
		i := slices.IndexFunc(trace, func(line string) bool { return call.MatchString(line) && strings.Contains(bytesOf(line), data) })
		if i < 0 {
			t.Fatalf("the trace has no %s of %q", call, data)
		}
		return i
	}
	trace = trace[find(readEnds, "$db/set/"+id):]
	_, afterTopic, _ := strings.Cut(bytesOf(trace[0]), "$db/set/"+id)
	puback := "\x40\x02" + afterTopic[:2]

	started, ended := 0, 0
	for _, line := range trace[:min(find(writeStarts, "$db/doc/"+id), find(writeStarts, puback))] {
		if syncStarts.MatchString(line) {
			started++
		}
		if syncEnds.MatchString(line) && ended < started {
			ended++
		}
	}
	if ended == 0 {
		t.Errorf("%s was made known when %d syncs had started and none had ended", id, started)
	}
}

// bytesOf returns the data in a line of strace -xx.
func bytesOf(line string) string {
	var data []byte
	for _, escape := range strings.Split(line, `\x`)[1:] {
		data, _ = hex.AppendDecode(data, []byte(escape[:2]))
	}
	return string(data)
}
