// Package route turns Coreflux route files into archivers.
package route

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"mqttdb/archive"
	"mqttdb/archive/file"
)

// maxName is the length of the longest name that an archiver may have.
const maxName = 60

type loader struct {
	routes    map[string]*definition
	storages  map[string]*storage
	clientIDs map[[2]string]int // how many archivers have each broker and client id
	archivers []archive.Archiver
	warnings  []string
}

// storage is a FILE_STORAGE route.
type storage struct {
	files  file.Config
	broker archive.Connection
	fed    bool // by a STORE
}

// Load returns one archiver for each STORE in the files, and one for each storage route without
// any. Errors and warnings start with file and line.
func Load(paths ...string) (archivers []archive.Archiver, warnings []string, err error) {
	var definitions []*definition
	for _, path := range paths {
		raw, err := os.ReadFile(path)
		if err != nil {
			return nil, nil, err
		}
		more, err := parse(path, string(raw))
		if err != nil {
			return nil, nil, err
		}
		definitions = append(definitions, more...)
	}
	return build(definitions)
}

func build(definitions []*definition) (archivers []archive.Archiver, warnings []string, err error) {
	l := loader{routes: map[string]*definition{}, storages: map[string]*storage{}, clientIDs: map[[2]string]int{}}
	for _, step := range []func(*definition) error{l.declare, l.bridge, l.documents} {
		for _, d := range definitions {
			if err := step(d); err != nil {
				return nil, nil, err
			}
		}
	}
	return l.archivers, l.warnings, nil
}

func (l *loader) warn(at place, format string, args ...any) {
	l.warnings = append(l.warnings, at.errorf(format, args...).Error())
}

// declare makes a route known to those that name it, wherever they stand.
func (l *loader) declare(d *definition) error {
	earlier := l.routes[d.name]
	switch {
	case !d.understood():
		l.warn(d.place, "%s %s is skipped: only %s and %s routes are read", d.kind, d.name, storageKind, bridgeKind)
		l.routes[d.name] = cmp.Or(earlier, d)
		return nil
	case earlier != nil && earlier.understood():
		return d.errorf("route %s is already defined at %s", d.name, earlier.place)
	}
	l.routes[d.name] = d
	if d.kind != storageKind {
		return nil
	}
	blocks, err := l.sections(d, "FILE_STORAGE_CONFIG", "MQTT_CONFIG")
	if err != nil {
		return err
	}
	s := new(storage)
	if s.files, err = l.files(blocks["FILE_STORAGE_CONFIG"][0]); err != nil {
		return err
	}
	s.broker, err = l.connection(first(blocks["MQTT_CONFIG"]))
	l.storages[d.name] = s
	return err
}

// sections sorts the blocks of a route by kind. It must have one of the first accepted kind.
func (l *loader) sections(d *definition, accepted ...string) (map[string][]*block, error) {
	blocks := map[string][]*block{}
	for _, b := range d.blocks {
		switch {
		case b.kind == "ROUTE_CONFIG":
			l.warn(b.place, "%s is ignored: an archiver never sheds messages", b.kind)
		case !slices.Contains(accepted, b.kind):
			return nil, b.errorf("unknown section %s in a %s route; accepted: %s", b.kind, d.kind, strings.Join(accepted, ", "))
		case strings.HasSuffix(b.kind, "_CONFIG") && blocks[b.kind] != nil:
			return nil, b.errorf("%s is given twice", b.kind)
		}
		blocks[b.kind] = append(blocks[b.kind], b)
	}
	if blocks[accepted[0]] == nil {
		return nil, d.errorf("route %s needs ADD %s", d.name, accepted[0])
	}
	return blocks, nil
}

func first(blocks []*block) *block {
	if len(blocks) == 0 {
		return nil
	}
	return blocks[0]
}

// stores returns the STORE blocks of a definition that lead to files.
func (l *loader) stores(d *definition) ([]*block, error) {
	var stores []*block
	for _, b := range d.blocks {
		switch {
		case b.kind != storeBlock:
		case l.storages[b.name] != nil:
			l.storages[b.name].fed = true
			stores = append(stores, b)
		case d.understood() && l.routes[b.name] == nil:
			return nil, b.errorf("STORE names the route %s, which is not defined", b.name)
		case d.understood():
			l.warn(b.place, "STORE %s is skipped: it is no %s route", b.name, storageKind)
		}
	}
	return stores, nil
}

// bridge adds the archivers of an MQTT_BRIDGE route.
func (l *loader) bridge(d *definition) error {
	stores, err := l.stores(d)
	if err != nil || d.kind != bridgeKind {
		return err
	}
	if len(stores) == 0 {
		l.warn(d.place, "route %s is skipped: it has no STORE into files", d.name)
		return nil
	}
	blocks, err := l.sections(d, "MAPPING", "SOURCE_CONFIG", "DESTINATION_CONFIG", storeBlock)
	if err != nil {
		return err
	}
	source, badSource := l.connection(first(blocks["SOURCE_CONFIG"]))
	destination, badDestination := l.connection(first(blocks["DESTINATION_CONFIG"]))
	filters, destinations, badMapping := l.mappings(blocks["MAPPING"], destination.Broker == "")
	if err := cmp.Or(badSource, badDestination, badMapping); err != nil {
		return err
	}
	for i, b := range stores {
		files := l.storages[b.name].files
		files.Table = d.name
		if err := l.read(b, keys{"TABLE_NAME": text(&files.Table)}, nil); err != nil {
			return err
		}
		a := l.archiver(b.place, d.name+"."+b.name+"."+files.Table, files, source)
		a.Source.Topics = filters
		if i == 0 && len(destinations) > 0 { // once, however many files the bridge feeds
			a.Publish = archive.NewPublish(destinations[filters[0]])
			a.Publish.Connection = l.ownSession(destination)
			if len(filters) > 1 {
				a.Publish.Topic, a.Publish.Topics = "", destinations
			}
		}
		l.archivers = append(l.archivers, a)
	}
	return nil
}

// documents adds the archiver of a storage route that nothing stores into.
func (l *loader) documents(d *definition) error {
	if s := l.storages[d.name]; d.kind == storageKind && !s.fed {
		s.files.Table = "docs"
		l.archivers = append(l.archivers, l.archiver(d.place, d.name, s.files, s.broker))
	}
	return nil
}

func (l *loader) archiver(at place, name string, files file.Config, source archive.Connection) archive.Archiver {
	a := archive.NewArchiver(archiverName(name), &files)
	a.Origin, a.Source.Connection = at.String(), l.ownSession(source)
	return a
}

// ownSession numbers a client id that is in use, as a broker lets only one client have it.
func (l *loader) ownSession(c archive.Connection) archive.Connection {
	key := [2]string{c.Broker, c.ClientID}
	if l.clientIDs[key]++; c.ClientID != "" && l.clientIDs[key] > 1 {
		c.ClientID += fmt.Sprintf("-%d", l.clientIDs[key])
	}
	return c
}

// archiverName returns a valid name that depends on nothing else, as it names the archiver's state.
func archiverName(name string) string {
	plain := []rune(regexp.MustCompile(`^[.-]|[^\pL\pN_.-]`).ReplaceAllString(name, "_"))
	if string(plain) == name && len(plain) <= maxName {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", string(plain[:min(len(plain), maxName-9)]), sum[:4])
}
