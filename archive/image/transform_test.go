package image_test

import (
	"encoding/binary"
	"hash/crc32"
	stdimage "image"
	"image/color"
	"image/gif"
	"io"
	"strings"
	"testing"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"mqttdb/archive/image"
	"mqttdb/archive/sink"
)

func format(name string) option { return func(c *image.Config) { c.Format = name } }

func resize(width, height int) option {
	return func(c *image.Config) { c.Resize = image.Size{Width: width, Height: height} }
}

func thumbnail(width, height int) option {
	return func(c *image.Config) { c.Thumbnail = image.Size{Width: width, Height: height} }
}

// through returns the file that a payload becomes.
func through(t *testing.T, payload string, options ...option) string {
	t.Helper()
	a := start(t, options...)
	if rejects := a.write(message(0, payload)); rejects != nil {
		t.Fatal(rejects)
	}
	return a.read(a.files()[0])
}

func pngChunk(name, data string) string {
	sum := crc32.ChecksumIEEE([]byte(name + data))
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(data)))) + name + data + string(binary.BigEndian.AppendUint32(nil, sum))
}

func samples() map[string]string {
	m := halves(80, 40)
	return map[string]string{
		"jpeg": withExif(asJPEG(m), 1),
		"png":  asPNG(m),
		"gif":  encode(func(w io.Writer, m stdimage.Image) error { return gif.Encode(w, m, nil) }, m),
		"bmp":  encode(bmp.Encode, m),
		"tiff": encode(func(w io.Writer, m stdimage.Image) error { return tiff.Encode(w, m, nil) }, m),
		"webp": asWebP(lossless(80, 40, red)),
	}
}

func TestEachFormat(t *testing.T) {
	for name, sample := range samples() {
		a := start(t, pattern("a.{ext}"))
		expect(t, a.write(message(0, sample), message(1, sample[:len(sample)*2/3])), "1 dead: broken image")
		if a.read("a."+name) != sample {
			t.Errorf("%s was altered", name)
		}
		corners, scaled := " rbrb", name
		if name == "webp" {
			corners = " rrrr"
		}
		if name == "webp" || name == "gif" {
			scaled = "png"
		}
		expect(t, []string{
			looks(t, through(t, sample, format("jpeg"))), looks(t, through(t, sample, format("png"))), looks(t, through(t, sample, resize(32, 0))),
		}, "jpeg 80x40"+corners, "png 80x40"+corners, scaled+" 32x16"+corners)
	}
}

func TestSizes(t *testing.T) {
	for want, with := range map[string]option{
		"30x30": resize(30, 30), "160x10": resize(160, 10), "200x100": resize(0, 100),
		"40x20": thumbnail(40, 40), "20x10": thumbnail(1000, 10), "80x40": thumbnail(500, 500), "16x8": thumbnail(16, 0),
	} {
		expect(t, []string{looks(t, through(t, asPNG(halves(80, 40)), with))}, "png "+want+" rbrb")
	}
}

func TestAPhotoIsTurnedUpright(t *testing.T) {
	photo := withExif(asJPEG(halves(80, 40)), 6)
	thumb := through(t, photo, thumbnail(40, 40))
	expect(t, []string{looks(t, thumb)}, "jpeg 20x40 rrbb")
	if strings.Contains(thumb, "Exif") || through(t, photo) != photo {
		t.Error("the thumbnail keeps its metadata, or the untransformed file differs")
	}

	corner := canvas(80, 40, stdimage.Rect(0, 0, 40, 20))
	var got []string
	for orientation := range byte(10) {
		got = append(got, looks(t, through(t, withExif(asJPEG(corner), orientation), format("png")))[len("png "):])
	}
	expect(t, got, "80x40 rbbb", "80x40 rbbb", "80x40 brbb", "80x40 bbbr", "80x40 bbrb",
		"40x80 rbbb", "40x80 brbb", "40x80 bbbr", "40x80 bbrb", "80x40 rbbb")

	const headerEnd = 33
	png := asPNG(corner)[:headerEnd] + pngChunk("eXIf", exif(6)) + asPNG(corner)[headerEnd:]
	webp := asWebP(chunk("VP8X", "\x08\x00\x00\x00"+uint24s(79, 39)), lossless(80, 40, red), chunk("EXIF", exif(8)))
	expect(t, []string{looks(t, through(t, png, resize(10, 0))), looks(t, through(t, webp, format("png")))}, "png 10x20 brbb", "png 40x80 rrrr")
}

func TestTransparencyAndQuality(t *testing.T) {
	m := stdimage.NewNRGBA(stdimage.Rect(0, 0, 64, 64))
	for i := range 32 * 64 {
		m.Set(i%64, i/64, color.NRGBA{R: uint8(128 + i*37%128), A: 255})
	}
	good, poor := through(t, asPNG(m), format("jpeg")), through(t, asPNG(m), format("jpeg"), func(c *image.Config) { c.Quality = 10 })
	expect(t, []string{looks(t, good), looks(t, through(t, asPNG(m), resize(32, 32)))}, "jpeg 64x64 rrww", "png 32x32 rr__")
	if len(poor) >= len(good) {
		t.Errorf("%d bytes at quality 10, %d at 85", len(poor), len(good))
	}
}

func animatedWebP(frameWidth int) string {
	frame := func(x, width int, c color.NRGBA) string {
		return chunk("ANMF", uint24s(x/2, 0, width-1, 15, 100)+"\x00"+lossless(width, 16, c))
	}
	return asWebP(chunk("VP8X", "\x02\x00\x00\x00"+uint24s(15, 15)), chunk("ANIM", "\x00\x00\x00\x00\x00\x00"), frame(8, frameWidth, red), frame(0, 16, blue))
}

func TestAnimationsGiveTheirFirstFrame(t *testing.T) {
	var animated strings.Builder
	if err := gif.EncodeAll(&animated, &gif.GIF{
		Config: stdimage.Config{Width: 16, Height: 16}, Delay: []int{1, 1},
		Image: []*stdimage.Paletted{
			stdimage.NewPaletted(stdimage.Rect(8, 0, 16, 16), color.Palette{red}),
			stdimage.NewPaletted(stdimage.Rect(0, 0, 16, 16), color.Palette{blue}),
		},
	}); err != nil {
		t.Fatal(err)
	}
	for _, sample := range []string{animated.String(), animatedWebP(8)} {
		expect(t, []string{looks(t, through(t, sample, format("png")))}, "png 16x16 _r_r")
		if through(t, sample) != sample {
			t.Error("an animation was altered without a transform")
		}
	}
}

func TestPixelLimit(t *testing.T) {
	a := start(t)
	expect(t, a.write(message(0, asWebP(lossless(16000, 16000, red))), message(1, animatedWebP(16000))), "0 dead: image too large", "1 dead: broken image")

	a = start(t, resize(40, 0), func(c *image.Config) { c.MaxPixels = 1600 })
	expect(t, a.write(message(0, asPNG(halves(41, 40))), message(1, asPNG(halves(2, 3))), message(2, asPNG(halves(40, 40)))),
		"0 dead: image too large", "1 dead: image too large")
}

func TestAFrameWithoutHuffmanTablesIsKept(t *testing.T) {
	whole := asJPEG(halves(16, 16))
	header, _, _ := strings.Cut(whole, "\xff\xc4")
	_, scan, _ := strings.Cut(whole, "\xff\xda")
	frame := header + "\xff\xda" + scan
	if through(t, frame) != frame {
		t.Error("altered")
	}
}

func FuzzNoPayloadBreaksTheSink(f *testing.F) {
	for _, sample := range samples() {
		f.Add(sample)
	}
	f.Add(animatedWebP(8))
	f.Add(object(`"a":%q`, small(2)))
	config := image.DefaultConfig()
	config.Dir, config.MaxPixels, config.Thumbnail = "unused", 10_000, image.Size{Width: 8, Height: 8}
	s, err := config.New(sink.Env{})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, payload string) {
		if text, _ := s.Preview(message(0, payload)); strings.Contains(text, "runtime error") {
			t.Error(text)
		}
	})
}
