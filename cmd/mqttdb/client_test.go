package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mqttdb/internal/testbed"
	"mqttdb/store"
)

// shell runs commands in this process, each with the same flags.
type shell struct {
	t     *testing.T
	flags []string
	stdin string
}

func shellFor(t *testing.T, s *testbed.Server) shell {
	return shell{t: t, flags: []string{"--url", s.Addr}}
}

func (s shell) given(stdin string) shell {
	s.stdin = stdin
	return s
}

// run returns the output, and after it the failure if there is one.
func (s shell) run(args ...string) string {
	var out, messages output
	if err := run(s.t.Context(), slices.Concat(args[:1], s.flags, args[1:]), strings.NewReader(s.stdin), &out, &messages); err != nil {
		return out.String() + "failed: " + describeFailure(err)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// want requires that output, in which … stands for any text.
func (s shell) want(want string, args ...string) {
	s.t.Helper()
	got := s.run(args...)
	if !regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + `$`).MatchString(got) {
		s.t.Errorf("%q:\n got %.1000s\nwant %s", args, got, want)
	}
}

func (s shell) file(name, text string) string {
	path := filepath.Join(s.t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func TestDocumentCommands(t *testing.T) {
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		sh := shellFor(t, testbed.StartServer(t, broker))
		sh.want(`{"n":1,"_id":"a","_rev":0}`, "set", "a", `{"n": 1}`, "--if-rev", "-1")
		sh.want(`failed: a exists already, at _rev 0 [conflict]`, "set", "a", `{}`, "--if-rev", "-1")
		sh.given("\ufeff{\"m\":2}\r\n").want(`{"n":1,"m":2,"_id":"a","_rev":1}`, "extend", "a")
		sh.want(`{"ok":true,"rev":3,"doc":{"n":-4,"m":2,"_id":"a","_rev":2}}`, "prop", "a", "inc", "n", "-5", "--reply")
		sh.want(`failed: …[conflict]`, "del", "a", "--if-unchanged-since", "2")
		sh.want(`{"n":"007",…`, "prop", "a", "set", "n", "007")
		sh.given("[1]").want(`{"n":[1],…`, "prop", "a", "set", "n", "--file", "-")
		sh.want(`{"m":2,"_id":"a","_rev":5}`, "prop", "a", "del", "n")
		sh.want(`failed: not JSON…`, "prop", "a", "set", "n", `{"oops"`)
		sh.want(`failed: "nothing.json" is neither a JSON object nor a file`, "set", "a", "nothing.json")
		sh.want(`failed: the id "\xff" is not UTF-8 [bad_request]`, "set", "\xff", "{}")
		sh.want(`failed: …goes after --)`, "get", "--all")

		hostile := `{"t":"\u001b[2J\u009b\u202e","_id":"--all","_rev":0}`
		sh.want(hostile, "set", "--", "--all", sh.file("doc.json", "{\"t\":\"\\u001b[2J\u009b\u202e\"}"))
		sh.want(hostile+"\nfailed: there is no document b [not_found]", "get", "--", "--all", "b")
		sh.want(`{"m": 2, "_id": "a", "_rev": 5}`, "get", "a", "--pretty")
		sh.want("--all\na", "list", "--ids")
		sh.want(hostile, "list", "--limit", "1")
		sh.want("", "del", "--", "a", "--all")
		sh.want(`{"rev":8,"id":"a","time":"…","doc":null}`+"\n"+`{"rev":6,…"_rev":5}}`, "history", "a", "--limit", "2")
		sh.want("…  rev 8  a  deleted", "watch", "a", "--since", "6", "--limit", "1", "--pretty")
		sh.want(`failed: the changes after rev 99 cannot be shown: …[gone]`, "watch", "--since", "99")
		sh.want(`{"rev":9,…"documents":0,…`, "status")

		var out output
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- run(ctx, append([]string{"watch"}, sh.flags...), nil, &out, &out) }()
		out.await(t, "after rev 9")
		sh.want(`{"_id":"brief","_rev":0}`, "set", "brief", "{}", "--ttl", "0.05")
		out.await(t, `"doc":null`)
		if stop(); <-ended != nil {
			t.Error("an interrupted watch has failed")
		}
	})
}

func TestViewAndSchemaCommands(t *testing.T) {
	t.Parallel()
	sh := shellFor(t, testbed.StartServer(t, nil))
	sh.given(`{"_id":"a","n":1} {"_id":"b","n":2}`).want("", "import")
	broken := sh.file("map.js", "var x;\r\nemit(this.no.such)")
	sh.want("1\n2", "query", "emit(this.n)")
	sh.want("2", "query", "emit(this.n)", "_sum", "--filter", "b")
	sh.want("failed: "+broken+", line 2, column 14, document a: script execution: …undefined [script]", "query", broken)
	sh.want("failed: open missing.js: …", "query", "missing.js")
	sh.want(`{"_id":"v","_rev":0,"result":[3],…`, "view", "v", sh.file("n.js", "emit(this.n)"), "_sum")
	sh.want(`{"_id":"v","_rev":0,"result":[3],…`, "view", "v")
	sh.want(`{"map":"emit(this.n)","reduce":"_sum"}`, "view", "v", "--query")
	sh.want("failed: the view w is stored, but fails: map, line 1, column 14, document a: …", "view", "w", "emit(this.no.such)")
	sh.want(`{"id":"v",…}`+"\n"+`{"id":"w",…}`, "view")
	sh.want("", "view", "v", "--delete")
	sh.want("failed: …[not_found]", "view", "v")

	sh.want("", "schema", "s", `{"required":["n"]}`, "--filter", "#")
	sh.want(`{"id":"s","filter":"#","schema":{"required":["n"]}}`, "schema")
	sh.given("{\"_id\":\"c\",\"n\":1}\n{\"_id\":\"d\"}").want("failed: standard input: line 2: d does not fit the schema s…nothing was imported [schema]", "import")
	sh.want("", "schema", "s", "--delete")
	sh.want("failed: there is no schema s [not_found]", "schema", "s")
	sh.want("a\nb", "list", "--ids")
}

func manyDocuments(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `{"n":%d,"in":{"t":"%0100d"},"_id":"d/%d","_rev":0}`+"\n", i, i, count-i)
	}
	return text.String()
}

func TestImportAndExport(t *testing.T) {
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		sh := shellFor(t, testbed.StartServer(t, broker, "--max-document", "1KiB"))
		all := manyDocuments(7000)
		sh.given(all+`{"_id":"d/7000"}`).want(`failed: standard input: line 7001: the id "d/7000" is on line 1 already; nothing was imported`, "import")
		sh.given(all+`{"_id":"a#"}`).want(`failed: standard input: line 7001: the id "a#" cannot be a topic…`, "import")
		sh.given(`{"_id":"a","t":"`+strings.Repeat("x", 1024)+`"}`).want(`failed: standard input: line 1: …(--max-document)…`, "import")
		sh.given(all).want("", "import", "--dry-run")
		sh.want("", "list")
		sh.given(all).want("", "import")
		for _, format := range []string{"jsonl", "json", "csv"} {
			file := filepath.Join(t.TempDir(), "all."+format)
			sh.want("", "export", file, "--filter", "d/#")
			sh.want("", "import", file, "--prefix", format+"/")
			if sh.run("export", "--prefix", format+"/")+"\n" != all {
				t.Errorf("the documents have changed on their way through %s", format)
			}
		}
		sh.given("Serial;n\n007;1,5").want("", "import", "--format", "csv", "--id", "serial", "--prefix", "s/")
		sh.want("n,serial,_rev\n1.5,007,0", "export", "--format", "csv", "--id", "serial", "--prefix", "s/")
		sh.want(`failed: s/007 has a member "n" of its own…`, "export", "--id", "n", "--prefix", "s/")
		sh.want("failed: … is no regular file…", "export", t.TempDir())
		sh.want("failed: an export has commas…", "export", filepath.Join(t.TempDir(), "all.tsv"))
	})
}

func TestCommandsOfAUserWithLimitedRights(t *testing.T) {
	t.Parallel()
	s := testbed.NewServer(t, nil)
	local := shell{t: t}
	login := func(name string, rights ...string) shell {
		password := local.run(append([]string{"user", "add", name, "--generate", "--data-dir", s.Dir}, rights...)...)
		return shell{t: t, flags: []string{"--url", s.Addr, "--username", name, "--password=" + password}}
	}
	admin, kim := login("admin", "--admin"), login("kim", "--read", "d/#", "--write", "d/#")
	s.Process = testbed.Start(t, s.Command())
	if err := s.AwaitListener(s.Addr); err != nil {
		t.Fatal(err)
	}
	admin.want("{…}", "set", "secret", "{}")
	kim.given(manyDocuments(2000)+`{"_id":"secret"}`).want("failed: standard input: line 2001: kim may not write secret; nothing was imported [forbidden]", "import")
	kim.want("", "list")
	kim.given(`{"_id":"d/1"}`).want("", "import")
	kim.want(`{"_id":"d/1","_rev":0}`, "export")
	kim.want(`{"rev":2,"id":"d/1",…`, "watch", "--since", "0", "--limit", "1")
	file := kim.file("old.backup", "kept")
	for _, args := range [][]string{{"get", "secret"}, {"backup", file}, {"query", "emit(1)"}, {"schema"}} {
		kim.want("failed: …[forbidden]", args...)
	}
	if text, _ := os.ReadFile(file); string(text) != "kept" {
		t.Error("a failed backup has replaced the one before it")
	}
	shellFor(t, s).want("failed: …the broker refused…check --username and --password", "get", "a", "--username", "kim", "--password", "wrong")
}

func TestBackupRestoreAndCheck(t *testing.T) {
	t.Parallel()
	source, target := testbed.StartServer(t, nil), testbed.NewServer(t, nil)
	sh, file := shellFor(t, source), filepath.Join(t.TempDir(), "backup")
	in := func(s *testbed.Server) shell { return shell{t: t, flags: []string{"--data-dir", s.Dir}} }
	sh.given(manyDocuments(20)).want("", "import")
	sh.want("{…}", "view", "v", "emit(this.n)", "_sum")
	sh.want("{…}", "prop", "d/1", "inc", "n", "1")
	view := sh.run("view", "v")
	source.Restart()
	sh.want("", "backup", file)

	in(source).want("failed: the database is in use…", "restore", file)
	in(source).want("failed: the database is in use…", "check")
	in(target).want("failed: there is no database…", "check")
	in(target).given(sh.run("backup", "-")).want("failed: standard input: the backup is damaged…", "restore", "-")
	in(target).want("", "restore", file, "--dry-run")
	if _, err := os.Stat(store.Dir(target.Dir, target.Name)); err == nil {
		t.Error("a folder was created without a restore")
	}
	in(target).want("", "restore", file)
	in(target).want("failed: … holds a database already…", "restore", file)
	in(target).want(`{"rev":21,"documents":20,"expiring":0,"views":1,…`, "check")
	target.Start()
	shellFor(t, target).want(sh.run("export"), "export")
	shellFor(t, target).want(view, "view", "v")
}

func TestCompletion(t *testing.T) {
	sh := shell{t: t}
	for line, want := range map[string]string{
		"ex": "extend\nexport", "comp": "completion", "user ": "add\nremove\nlist", "--list": "--listen", "get --u": "--url\n--username",
		"export --format j": "jsonl\njson", "prop --url x a p": "push", "import ": "", "get --url ": "",
	} {
		sh.want(want, append([]string{"complete", "--"}, strings.Split(line, " ")...)...)
	}
	bash := exec.Command(testbed.Need(t, "bash"), "-c", `mqttdb() { "$0" "$@"; }; eval "$(mqttdb completion bash)"
		COMP_WORDS=(mqttdb import --format c); COMP_CWORD=3; _mqttdb; echo "${COMPREPLY[@]}"`, testbed.Binary(t))
	if out, err := bash.CombinedOutput(); string(out) != "csv\n" {
		t.Errorf("bash: %s, %v", out, err)
	}
}

func TestFlagsMayPrecedeTheCommand(t *testing.T) {
	url := testbed.StartServer(t, nil).Addr
	sh := shell{t: t}
	sh.want(`{"_id":"get","_rev":0}`, "--url", url, "set", "get", "{}")
	sh.want(`{"_id":"-a","_rev":0}`, "--url="+url, "set", "--", "-a", "{}")
	sh.want(`{"_id":"get","_rev":0}`, "--username", "set", "--json", "-u", url, "-v", "warn", "get", "get")
	sh.want(`{"_id":"get","_rev":0}`, "--timeout", "0s", "get", "get", "--timeout", "1m", "--url", url)
	sh.want(`failed: …nobody…`, "--data-dir", t.TempDir(), "user", "-v", "warn", "remove", "nobody")
	sh.want(`failed: unknown flag --web-port…`, "--web-port", "1", "get", "a")
	sh.want(`Usage: mqttdb get…`, "--help", "get")
}
