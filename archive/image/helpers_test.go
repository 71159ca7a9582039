package image_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	stdimage "image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mqttdb/archive/image"
	"mqttdb/archive/sink"
)

type option = func(*image.Config)

// archiver drives a sink as the pipeline does.
type archiver struct {
	sink.Sink
	t          *testing.T
	config     image.Config
	state      string
	checkpoint []byte
	log        strings.Builder
}

func start(t *testing.T, options ...option) *archiver {
	t.Helper()
	a := &archiver{t: t, config: image.DefaultConfig(), state: t.TempDir()}
	a.config.Dir = sink.Path(filepath.Join(t.TempDir(), "pictures"))
	for _, option := range options {
		option(&a.config)
	}
	if a.config.Upload.URL != "" && a.config.Upload.Timeout == image.DefaultConfig().Upload.Timeout {
		a.config.Upload.Timeout = image.Milliseconds(time.Minute) // for a busy machine
	}
	if err := a.config.Validate(); err != nil {
		t.Fatal(err)
	}
	a.restart()
	return a
}

// restart opens a new sink on the last saved checkpoint, and leaves the old one as a crash would.
func (a *archiver) restart() {
	a.t.Helper()
	s, err := a.config.New(sink.Env{Name: "cam", StateDir: a.state, Logger: slog.New(slog.NewTextHandler(&a.log, nil))})
	if err == nil {
		a.checkpoint, err = s.Open(a.checkpoint)
	}
	if err != nil {
		a.t.Fatal(err)
	}
	a.Sink = s
	a.t.Cleanup(func() { _ = s.Close() })
}

// write saves the checkpoint, and returns the rejects as in "1 dead: broken image".
func (a *archiver) write(batch ...sink.Record) (rejects []string) {
	a.t.Helper()
	result, err := a.Write(a.t.Context(), batch)
	if err != nil {
		a.t.Fatal(err)
	}
	a.checkpoint = result.Checkpoint
	for _, r := range result.Rejects {
		kind, _, _ := strings.Cut(r.Reason, ":")
		rejects = append(rejects, fmt.Sprint(r.Index, map[bool]string{true: " dead: ", false: " skipped: "}[r.Dead], kind))
	}
	return rejects
}

func (a *archiver) dir() string { return string(a.config.Dir + a.config.Path) }

func (a *archiver) files() (names []string) {
	_ = fs.WalkDir(os.DirFS(a.dir()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names
}

func (a *archiver) read(name string) string {
	a.t.Helper()
	data, err := os.ReadFile(filepath.Join(a.dir(), name))
	if err != nil {
		a.t.Fatal(err)
	}
	return string(data)
}

func (a *archiver) put(name, content string) {
	a.t.Helper()
	if err := os.WriteFile(filepath.Join(a.dir(), name), []byte(content), 0o600); err != nil {
		a.t.Fatal(err)
	}
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func pattern(p string) option { return func(c *image.Config) { c.Pattern = p } }

// message arrives n nanoseconds after 2026-03-04T05:06:07.089Z.
func message(n int, payload string) sink.Record {
	return sink.Record{Topic: "cam/1", Payload: payload, Time: time.Date(2026, 3, 4, 5, 6, 7, 89e6+n, time.UTC)}
}

// document has the members, in which each %q stands for an image in base64.
func document(id string, rev int, members string, images ...string) sink.Record {
	r := message(rev, object(fmt.Sprintf(`%s,"_id":%q,"_rev":%d`, members, id, rev), images...))
	r.ID, r.Own = id, true
	return r
}

func object(members string, images ...string) string {
	var encoded []any
	for _, data := range images {
		encoded = append(encoded, base64.StdEncoding.EncodeToString([]byte(data)))
	}
	return "{" + fmt.Sprintf(members, encoded...) + "}"
}

var red, blue = color.NRGBA{255, 0, 0, 255}, color.NRGBA{0, 0, 255, 255}

// canvas is blue, and red in the area.
func canvas(width, height int, area stdimage.Rectangle) *stdimage.NRGBA {
	m := stdimage.NewNRGBA(stdimage.Rect(0, 0, width, height))
	draw.Draw(m, m.Rect, stdimage.NewUniform(blue), stdimage.Point{}, draw.Src)
	draw.Draw(m, area, stdimage.NewUniform(red), stdimage.Point{}, draw.Src)
	return m
}

func halves(width, height int) *stdimage.NRGBA {
	return canvas(width, height, stdimage.Rect(0, 0, width/2, height))
}

func encode(write func(io.Writer, stdimage.Image) error, m stdimage.Image) string {
	var out bytes.Buffer
	if err := write(&out, m); err != nil {
		panic(err)
	}
	return out.String()
}

func asPNG(m stdimage.Image) string { return encode(png.Encode, m) }

func asJPEG(m stdimage.Image) string {
	return encode(func(w io.Writer, m stdimage.Image) error { return jpeg.Encode(w, m, nil) }, m)
}

// small is a different PNG for each n.
func small(n int) string { return asPNG(halves(n, 1)) }

func exif(orientation byte) string {
	return "II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00" + string([]byte{orientation, 0, 0, 0}) + "\x08\x00\x00\x00" // its next directory is itself
}

func withExif(jpeg string, orientation byte) string {
	segment := "Exif\x00\x00" + exif(orientation)
	return jpeg[:2] + "\xff\xe1" + string([]byte{0, byte(len(segment) + 2)}) + segment + jpeg[2:]
}

func chunk(name, data string) string {
	return name + string(binary.LittleEndian.AppendUint32(nil, uint32(len(data)))) + data + strings.Repeat("\x00", len(data)%2)
}

func asWebP(chunks ...string) string { return chunk("RIFF", "WEBP"+strings.Join(chunks, "")) }

func uint24s(numbers ...int) (text string) {
	for _, n := range numbers {
		text += string(binary.LittleEndian.AppendUint32(nil, uint32(n))[:3])
	}
	return text
}

// lossless is a WebP bitstream of one colour: five prefix codes of one symbol each, and no pixel data.
func lossless(width, height int, c color.NRGBA) string {
	data, used := make([]byte, 16), 0
	put := func(value, bits int) {
		for i := range bits {
			data[used/8] |= byte(value>>i&1) << (used % 8)
			used++
		}
	}
	put(0x2f, 8)
	put(width-1, 14)
	put(height-1, 14)
	put(0, 7)
	for _, symbol := range []uint8{c.G, c.R, c.B, c.A, 0} {
		put(0b101, 3)
		put(int(symbol), 8)
	}
	return chunk("VP8L", string(data))
}

// looks describes a file by its format, its size, and the colours near its top left, top right,
// bottom left and bottom right corners: red, blue, white or transparent (_).
func looks(t *testing.T, file string) string {
	t.Helper()
	m, format, err := stdimage.Decode(strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	size := m.Bounds().Size()
	text := fmt.Sprintf("%s %dx%d ", format, size.X, size.Y)
	for _, at := range [][2]int{{1, 1}, {7, 1}, {1, 7}, {7, 7}} {
		r, g, b, a := m.At(size.X*at[0]/8, size.Y*at[1]/8).RGBA()
		switch {
		case a == 0:
			text += "_"
		case g > 0xc000:
			text += "w"
		case r > b:
			text += "r"
		default:
			text += "b"
		}
	}
	return text
}
