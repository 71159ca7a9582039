// Package child runs the servers that tests and measurements need: it finds a program,
// reserves a port for it, keeps its output, and sees that it does not outlive its parent.
package child

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Patience is how long a healthy program may take over one step on a slow, busy machine.
const Patience = time.Minute

// Find returns the path of a program on PATH or in /usr/sbin, where Debian puts servers.
func Find(program string) (string, error) {
	for _, name := range []string{program, filepath.Join("/usr/sbin", program)} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed", program)
}

// Process is a started program, in a process group of its own.
type Process struct {
	cmd    *exec.Cmd
	output Output
	done   chan struct{}
}

// Start runs cmd and collects its standard output and error, unless they are set.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	cmd.SysProcAttr = groupAttributes()
	cmd.WaitDelay = time.Second // its own children may still hold the output open
	// A program built with -race would otherwise linger for a second at exit.
	cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0")

	forking.Lock()
	err := cmd.Start()
	forking.Unlock()
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // the outcome is in ProcessState
		killGroup(cmd.Process)
	}()
	return p, nil
}

// Pid is the id of the process and of its group.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Log returns the output so far.
func (p *Process) Log() string { return p.output.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Raced reports whether Go's race detector has written a report.
func (p *Process) Raced() bool { return strings.Contains(p.Log(), "WARNING: DATA RACE") }

// Wait returns the exit code, or -1 if a signal ended the process. After Patience it kills it.
func (p *Process) Wait() int {
	select {
	case <-p.done:
	case <-time.After(Patience):
		killGroup(p.cmd.Process)
		<-p.done
	}
	return p.cmd.ProcessState.ExitCode()
}

// End sends a signal, unless the process has ended already, and returns what Wait does.
func (p *Process) End(signal os.Signal) int {
	_ = p.cmd.Process.Signal(signal)
	return p.Wait()
}

// Await calls ready until it succeeds. It gives up when the process ends, or after Patience.
func (p *Process) Await(ready func() error) error {
	for deadline := time.Now().Add(Patience); ; time.Sleep(5 * time.Millisecond) {
		switch err := ready(); {
		case err == nil:
			return nil
		case p.Exited():
			return fmt.Errorf("the process ended (%s): %w", p.cmd.ProcessState, err)
		case time.Now().After(deadline):
			return err
		}
	}
}

// Output collects text from any goroutine.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
