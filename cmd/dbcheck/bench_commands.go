package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

// commands times the command line as a user would: each run is a process of its own.
func (b *benchmark) commands() error {
	file := func(name string) string { return filepath.Join(b.dir, name) }
	all := fmt.Sprintf("%d documents", len(b.devices))
	restored := []string{"--data-dir", file("restored")}
	for _, step := range []struct {
		name, says string
		args       []string
	}{
		{"export_per_s", all, b.remote("export", file("all.jsonl"))},
		{"export_csv_per_s", all, b.remote("export", file("all.csv"))},
		{"backup_per_s", "Backed up", b.remote("backup", file("all.backup"))},
		{"restore_per_s", all, append([]string{"restore", file("all.backup")}, restored...)},
		{"check_per_s", fmt.Sprintf(`"documents":%d,`, len(b.devices)), append([]string{"check"}, restored...)},
	} {
		if err := b.timeCommand(step.name, step.says, step.args); err != nil {
			return err
		}
	}
	// Like load_per_s, each import fills an empty database.
	for _, step := range [][2]string{{"import_per_s", "all.jsonl"}, {"import_csv_per_s", "all.csv"}} {
		err := b.with(func(empty *server) error { return b.timeCommand(step[0], all, empty.remote("import", file(step[1]))) })
		if err != nil {
			return err
		}
	}
	return b.latency("cli_get", func(int) error {
		id := deviceID(b.random.IntN(len(b.devices)))
		return b.runCommand(`"_id":"`+id+`"`, b.remote("get", id))
	})
}

// remote adds the flags that lead a command to this server.
func (s *server) remote(args ...string) []string {
	return append(args, "--url", s.addr, "--name", instance)
}

// timeCommand reports the documents a second of a command that handles the whole fleet.
func (b *benchmark) timeCommand(name, says string, args []string) error {
	start := time.Now()
	if err := b.runCommand(says, args); err != nil {
		return err
	}
	b.report(name, float64(len(b.devices))/time.Since(start).Seconds())
	return nil
}

// runCommand fails unless the command succeeds and prints that text.
func (b *benchmark) runCommand(says string, args []string) error {
	out, err := exec.Command(b.bin, args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("mqttdb %s: %w: %s", args[0], err, out)
	} else if !bytes.Contains(out, []byte(says)) {
		return fmt.Errorf("mqttdb %s printed %q, and not %q", args[0], out, says)
	}
	return nil
}
