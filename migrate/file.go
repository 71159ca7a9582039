package migrate

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is one of the three files of mqttDB: an object with a list of entries by id under one key.
type file struct {
	path string
	list string
	take func(id string, entry []byte) error
	rev  *uint64 // where the key "rev" goes, if this file has one
}

// read streams the entries to take. It reports false if mqttDB never wrote the file.
func (f file) read() (found bool, err error) {
	in, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		if spare := f.spare(); spare != "" {
			return false, fmt.Errorf("%s is missing, but %s exists, so mqttDB was stopped while it saved; "+
				"copy that file to the missing name, or move it away to go on without its contents", f.path, spare)
		}
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("%w; let this user read it, or move it away to go on without its contents", err)
	}
	defer func() { _ = in.Close() }()

	text := transform.NewReader(in, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	err = f.decode(json.NewDecoder(bufio.NewReaderSize(text, 1<<20)))
	if err == nil || errors.Is(err, errTooLarge) {
		return true, err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it is empty or cut short")
	}
	repair := "repair it"
	if spare := f.spare(); spare != "" {
		repair += ", copy " + spare + " over it"
	}
	return true, fmt.Errorf("%s is unreadable: %w; %s, or move it away to go on without its contents", f.path, err, repair)
}

// spare returns a copy that mqttDB left beside the file, if there is one.
// It saves to .new, renames the file to .bak, and then renames .new.
func (f file) spare() string {
	for _, path := range []string{f.path + ".new", f.path + ".bak"} {
		if exists(path) {
			return path
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (f file) decode(d *json.Decoder) error {
	listed := false
	err := members(d, func(key string) error {
		switch {
		case key == f.list:
			listed = true
			return f.decodeList(d)
		case key == "rev" && f.rev != nil:
			return d.Decode(f.rev)
		}
		return d.Decode(new(json.RawMessage))
	})
	if err != nil {
		return err
	}
	if !listed {
		return fmt.Errorf("it has no %q", f.list)
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more text after the closing brace")
	}
	return nil
}

func (f file) decodeList(d *json.Decoder) error {
	var entry json.RawMessage
	return members(d, func(id string) error {
		if err := d.Decode(&entry); err != nil {
			return err
		}
		return f.take(id, entry)
	})
}

// members reads an object. For each key it calls value, which must read what follows.
func members(d *json.Decoder, value func(key string) error) error {
	if open, err := d.Token(); err != nil {
		return err
	} else if open != json.Delim('{') {
		return fmt.Errorf("expected an object, got %.40v", open)
	}
	for key := ""; ; {
		token, err := d.Token()
		if err != nil {
			return fmt.Errorf("after %.80q: %w", key, err)
		}
		var isKey bool
		if key, isKey = token.(string); !isKey { // the decoder allows nothing else but the closing brace
			return nil
		}
		if err := value(key); err != nil {
			return fmt.Errorf("in %.80q: %w", key, err)
		}
	}
}
