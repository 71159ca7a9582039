package file

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"mqttdb/internal/durable"
)

// homeVariable tells a test that it is the child process, and where to work.
const homeVariable = "FILE_TEST_HOME"

// again returns a command that runs just this test.
func again(t *testing.T, home string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), homeVariable+"="+home, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// limit lowers a limit for a whole process, which is why its callers run in a child.
func limit(t *testing.T, resource int, to uint64) (lift func()) {
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(resource, &old))
	must(t, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: to, Max: old.Max}))
	return func() { must(t, syscall.Setrlimit(resource, &old)) }
}

func forEachFormat(t *testing.T, test func(*testing.T, func(*Config))) {
	for _, name := range []string{JSONL, JSON, CSV} {
		t.Run(name, func(t *testing.T) {
			test(t, func(c *Config) { c.Format, c.Pattern, c.MaxRecords = name, "{id}/x.{ext}", 20 })
		})
	}
}

func inChild(test func(*testing.T, func(*Config))) func(*testing.T, func(*Config)) {
	return func(t *testing.T, change func(*Config)) {
		if os.Getenv(homeVariable) != "" {
			test(t, change)
		} else if output, err := again(t, t.TempDir()).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
}

func TestFullDisk(t *testing.T) {
	forEachFormat(t, inChild(func(t *testing.T, change func(*Config)) {
		records := stream(0, 100, 3)
		records[80].Payload = `{"n":"` + strings.Repeat("x", 10_000) + `"}`
		a := start(t, change)
		a.write(records[:10]...)
		before := a.files()
		for _, room := range []uint64{8000, 300, 0} { // for all but one file, for part of the journal, for nothing
			lift := limit(t, syscall.RLIMIT_FSIZE, room)
			_, err := a.sink.Write(t.Context(), records[10:])
			lift()
			if !errors.Is(err, syscall.EFBIG) {
				t.Fatalf("with room for %d bytes: %v", room, err)
			}
			a.expect(before)
		}
		a.write(records[10:]...)
		a.expect(uninterrupted(t, t.TempDir(), change, records))
	}))
}

func TestAtMost64FilesAreOpen(t *testing.T) {
	forEachFormat(t, inChild(func(t *testing.T, change func(*Config)) {
		limit(t, syscall.RLIMIT_NOFILE, 64)
		a := start(t, change)
		a.write(stream(0, 200, 200)...)
		a.write(stream(0, 200, 200)...)
		if got := len(a.files()); got != 200 {
			t.Errorf("got %d files", got)
		}
	}))
}

// cursor is what the pipeline saves.
type cursor struct {
	Next       int
	Checkpoint []byte
}

// resume opens the sink at the saved cursor, and returns a function that saves a later one.
func resume(t *testing.T, home string, change func(*Config)) (a *archiver, next int, save func(int)) {
	path := filepath.Join(home, "cursor")
	var at cursor
	if text, err := os.ReadFile(path); err == nil {
		must(t, json.Unmarshal(text, &at))
	}
	a = newArchiver(t, home, change)
	a.checkpoint = at.Checkpoint
	a.restart()
	save = func(next int) {
		text, err := json.Marshal(cursor{next, a.checkpoint})
		must(t, errors.Join(err, durable.WriteFile(path, text)))
	}
	save(at.Next)
	return a, at.Next, save
}

func TestKillLoop(t *testing.T) {
	forEachFormat(t, func(t *testing.T, change func(*Config)) {
		if home := os.Getenv(homeVariable); home != "" {
			for a, next, save := resume(t, home, change); ; fmt.Println() {
				a.write(stream(next, next+30, 5)...)
				next += 30
				save(next)
			}
		}
		home, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
		for range 10 {
			cmd := again(t, home)
			output, err := cmd.StdoutPipe()
			must(t, errors.Join(err, cmd.Start()))
			if line, err := bufio.NewReader(output).ReadString('\n'); line != "\n" {
				t.Fatalf("the child said %q, %v", line, err)
			}
			time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond) // any moment will do
			must(t, cmd.Process.Kill())
			_ = cmd.Wait()
			for name, text := range newArchiver(t, home, change).files() {
				if filepath.Ext(name) == ".json" && !json.Valid([]byte(text)) {
					t.Fatalf("after a kill, %s is %q", name, text)
				}
			}
		}
		a, next, _ := resume(t, home, change)
		must(t, a.sink.Close())
		a.expect(uninterrupted(t, t.TempDir(), change, stream(0, next, 5)))
	})
}
