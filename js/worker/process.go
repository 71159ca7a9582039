package worker

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"mqttdb/internal/bytesize"
	"mqttdb/js/sandbox"
)

// process is the server's end of a worker.
type process struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	in     *gob.Encoder
	out    *gob.Decoder
	memory int64
	stderr firstWords
	stuck  string      // the id from the job's last stuckAt
	held   int64       // the bytes from the last holds, of whichever job
	expiry *time.Timer // while it is idle
}

// firstWords keeps the start of what is written to it.
type firstWords []byte

func (w *firstWords) Write(p []byte) (int, error) {
	const size = 1000
	*w = append(*w, p[:min(len(p), size-len(*w))]...)
	return len(p), nil
}

func start(ctx context.Context, memory int64) (*process, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	zone, set := os.LookupEnv("TZ")
	if !set {
		zone = noZone
	}
	p := &process{memory: memory}
	p.cmd = &exec.Cmd{Path: path, Args: []string{os.Args[0], argument, strconv.FormatInt(memory, 10), zone}, Env: []string{}, Stderr: &p.stderr}
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, p.kill)()
	p.in, p.out = gob.NewEncoder(p.stdin), gob.NewDecoder(stdout)
	if err := p.out.Decode(new(report)); err != nil {
		p.end()
		return nil, errors.New(p.cause())
	}
	return p, nil
}

func (p *process) kill() { _ = p.cmd.Process.Kill() }

// end must not be called during talk.
func (p *process) end() {
	p.kill()
	_ = p.cmd.Wait()
}

// cause says why a worker has ended.
func (p *process) cause() string {
	line, _, _ := strings.Cut(string(p.stderr), "\n")
	return cmp.Or(line, p.cmd.ProcessState.String())
}

// death is the error of a job whose worker has ended by itself.
func (p *process) death() *sandbox.Error {
	// Besides the heap, the limit can refuse the runtime its own tables, a thread or a stack.
	// Some of those it does not check, and then faults. A fault in other code is a panic instead.
	signs := []string{outOfMemory, "cannot allocate", "failed to allocate", "failed to create", "pthread_create", "stack exceeds", "SIGSEGV: "}
	words := string(p.stderr)
	if !strings.HasPrefix(words, "panic: ") && slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(words, sign) }) {
		return &sandbox.Error{Kind: sandbox.TooLarge, Message: fmt.Sprintf("the script needs more than %s of memory (--script-memory)", bytesize.Size(p.memory))}
	}
	return &sandbox.Error{Kind: sandbox.Crash, Message: "the worker process has crashed: " + p.cause()}
}

// talk gives the worker a job and answers it until that is done. It tells weigh what memory the worker holds.
func (p *process) talk(job Job, limit time.Duration, source Source, weigh func(bytes int64)) (Outcome, error) {
	docs := pager{rest: job.Docs}
	var all *pager
	job.Docs, p.stuck = nil, ""
	first := docs.next()
	first.Job, first.Limit, first.Log = &job, limit, source.Log != nil
	for err := p.in.Encode(first); ; {
		var r report
		if err == nil {
			err = p.out.Decode(&r)
		}
		if err != nil {
			return Outcome{}, err
		}
		switch r.Kind {
		case done:
			return *r.Outcome, nil
		case lookup:
			var answer order
			if text, found := source.Get(r.Text); found {
				answer.Docs = []sandbox.Doc{{Text: text}}
			}
			err = p.in.Encode(answer)
		case nextDocs:
			err = p.in.Encode(docs.next())
		case nextAll:
			if all == nil {
				all = &pager{rest: listing(source, cacheBytes(p.memory))}
			}
			err = p.in.Encode(all.next())
		case logged:
			source.Log(r.Text)
		case stuckAt:
			p.stuck = r.Text
		case holds:
			p.held = r.Bytes
			weigh(p.held)
		}
	}
}

// listing returns all documents, with the text of as many as fit into room.
func listing(source Source, room int) (docs []sandbox.Doc) {
	for doc := range source.All {
		if room -= len(doc.ID) + len(doc.Text); room < 0 {
			doc.Text = ""
		}
		docs = append(docs, doc)
	}
	return docs
}

type pager struct{ rest []sandbox.Doc }

func (p *pager) next() order {
	const pageBytes = 1 << 20
	count := 0
	for size := 0; count < len(p.rest) && size < pageBytes; count++ {
		size += len(p.rest[count].ID) + len(p.rest[count].Text)
	}
	page := p.rest[:count]
	p.rest = p.rest[count:]
	return order{Docs: page, More: len(p.rest) > 0}
}
