package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mqttdb/internal/child"
	"mqttdb/internal/testbed"
)

func TestTheREADME(t *testing.T) {
	t.Parallel()
	newReader(t, "1883", "8092").follow("../README.md")
}

func TestTheExampleHome(t *testing.T) {
	t.Parallel()
	r := newReader(t, "11883", "18092")
	r.follow("../examples/smart-home/README.md")
	testbed.Eventually(t, func() error {
		rows, _ := os.ReadFile(filepath.Join(r.dir, "smart-home-data/archive/climate.csv"))
		var history []byte
		days, _ := filepath.Glob(filepath.Join(r.dir, "smart-home-data/archive/history_*.jsonl"))
		for _, day := range days {
			lines, _ := os.ReadFile(day)
			history = append(history, lines...)
		}
		const documents, changes = 12, 4
		if !strings.Contains(string(rows), "\n23,55,climate/kitchen,") || strings.Count(string(history), "\n") != documents+changes {
			return fmt.Errorf("the archives are not complete:\n%s\n%s", rows, history)
		}
		return nil
	})
}

// step is a command in an sh block, and the output that the comments under it show.
type step struct {
	command string
	shown   []string
}

var (
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	installs   = regexp.MustCompile(`^(git|cd|go|sudo|docker|\.ci/run)( |$)`)
	serves     = regexp.MustCompile(`^(mqttdb( +[-#&].*)?|\S+/run\.sh)$`)
	listens    = regexp.MustCompile(`^(mosquitto_sub|mqttdb watch) `)
)

func stepsOf(page string) (steps []step) {
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		underCommand := false
		for line := range strings.SplitSeq(strings.ReplaceAll(block[1], "\\\n", ""), "\n") {
			output, isComment := strings.CutPrefix(line, "# ")
			switch {
			case isComment && underCommand:
				last := &steps[len(steps)-1]
				last.shown = append(last.shown, output)
			case isComment || line == "":
				underCommand = false
			default:
				steps, underCommand = append(steps, step{command: line}), true
			}
		}
	}
	return slices.DeleteFunc(steps, func(s step) bool { return installs.MatchString(s.command) })
}

// reader types the commands of a page, as a new user would, but on ports of the test's own.
type reader struct {
	t       *testing.T
	dir     string
	env     []string
	broker  string
	ports   *strings.Replacer
	prelude string // what the shell runs before each command
}

// newReader takes the ports that the page names or implies.
func newReader(t *testing.T, mqttPort, webPort string) *reader {
	r := &reader{t: t, dir: t.TempDir(), broker: testbed.FreeAddr(t)}
	host, port, _ := net.SplitHostPort(r.broker)
	_, web, _ := net.SplitHostPort(testbed.FreeAddr(t))
	r.ports = strings.NewReplacer(mqttPort, port, webPort, web)

	bin := t.TempDir()
	must(t, os.Symlink(testbed.Binary(t), filepath.Join(bin, "mqttdb")))
	for _, tool := range []string{"mosquitto_pub", "mosquitto_sub"} {
		r.prelude += fmt.Sprintf("%s() { '%s' -h %s -p %s \"$@\"; }\n", tool, testbed.Need(t, tool), host, port)
	}
	must(t, os.CopyFS(filepath.Join(r.dir, "examples"), os.DirFS("../examples")))
	r.env = testbed.Command(t).Env
	r.env = append(r.env, "PATH="+bin+":"+os.Getenv("PATH"),
		"MQTTDB_LOCAL_BROKER="+r.broker, "MQTTDB_WEB_PORT="+web, "PORT="+port, "WEB_PORT="+web)
	return r
}

func (r *reader) follow(path string) {
	page, err := os.ReadFile(path)
	must(r.t, err)
	steps := stepsOf(r.ports.Replace(string(page)))
	if !slices.ContainsFunc(steps, func(s step) bool { return s.shown != nil }) {
		r.t.Fatalf("%s shows no output", path)
	}
	for _, s := range steps {
		if err := r.run(s); err != nil {
			r.t.Fatalf("%s\n%v", s.command, err)
		}
	}
}

func (r *reader) run(s step) error {
	if strings.HasPrefix(s.command, "export ") {
		r.prelude += s.command + "\n"
		return nil
	}
	var out child.Output
	cmd := exec.Command("sh", "-ec", r.prelude+s.command+"\nwait")
	cmd.Dir, cmd.Env, cmd.Stdout = r.dir, slices.Clip(r.env), &out
	if !serves.MatchString(s.command) {
		cmd.Env = append(cmd.Env, "MQTTDB_URL=mqtt://"+r.broker)
	}
	p := testbed.Start(r.t, cmd)
	switch {
	case serves.MatchString(s.command):
		greeting := slices.Concat(s.shown, []string{"The web page is at …"})
		return p.Await(func() error { return shows(out.String(), greeting, false) })
	case listens.MatchString(s.command):
		return p.Await(func() error { return shows(out.String(), s.shown, false) })
	case p.Wait() != 0:
		return fmt.Errorf("it failed: %s", p.Log())
	case s.shown == nil:
		return nil
	}
	return shows(out.String(), s.shown, true)
}

// shows looks in output for each line, in which … stands for anything. With only, that must be all, in order.
func shows(output string, lines []string, only bool) error {
	var patterns []string
	for _, line := range lines {
		patterns = append(patterns, "(?m)^"+strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")+"$")
	}
	if only {
		patterns = []string{`\A` + strings.Join(patterns, `\n`) + `\n?\z`}
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			return fmt.Errorf("it printed:\n%s\nbut the page shows:\n%s", output, strings.Join(lines, "\n"))
		}
	}
	return nil
}
