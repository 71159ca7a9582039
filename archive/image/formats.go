package image

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/draw"
	"image/gif"
	"image/png"
	"io"
	"iter"
	"slices"

	"github.com/kovidgoyal/imaging/jpeg" // unlike Go's, it knows every chroma subsampling
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

// format is a type of image file. Each has its own decoder, as imaging.Decode would
// load every frame of an animation, and can start ImageMagick.
type format struct {
	name       string   // also its extension and media subtype
	signatures []string // ? is any byte
	config     func(io.Reader) (image.Config, error)
	decode     func(io.Reader) (image.Image, error)
	exif       func(file []byte) []byte
}

var (
	jpegFormat = &format{"jpeg", []string{"\xff\xd8\xff"}, jpeg.DecodeConfig, jpeg.Decode, jpegExif}
	pngFormat  = &format{"png", []string{"\x89PNG\r\n\x1a\n"}, png.DecodeConfig, png.Decode, pngExif}
	gifFormat  = &format{"gif", []string{"GIF87a", "GIF89a"}, gif.DecodeConfig, gif.Decode, noExif}
	webpFormat = &format{"webp", []string{"RIFF????WEBP"}, webp.DecodeConfig, webp.Decode, webpExif}
	bmpFormat  = &format{"bmp", []string{"BM????\x00\x00\x00\x00"}, bmp.DecodeConfig, bmp.Decode, noExif}
	tiffFormat = &format{"tiff", []string{"II*\x00", "MM\x00*"}, tiff.DecodeConfig, tiff.Decode, func(file []byte) []byte { return file }}
)

// formatOf goes by the first 12 bytes, and returns nil for what is no image.
func formatOf(start string) *format {
	matches := func(signature string) bool {
		for i := range len(signature) {
			if i == len(start) || signature[i] != '?' && signature[i] != start[i] {
				return false
			}
		}
		return true
	}
	for _, f := range []*format{jpegFormat, pngFormat, gifFormat, webpFormat, bmpFormat, tiffFormat} {
		if slices.ContainsFunc(f.signatures, matches) {
			return f
		}
	}
	return nil
}

// firstFrame decodes a file whose header gives this size. A frame can cover less than that.
func (f *format) firstFrame(file []byte, size Size) (image.Image, error) {
	canvas, offset := image.Rect(0, 0, size.Width, size.Height), image.Point{}
	if f == webpFormat {
		if frame := webpChunk(file, "ANMF"); frame != nil {
			var area image.Rectangle
			if file, area = webpStill(frame); area.Empty() || !area.In(canvas) {
				return nil, errors.New("its first frame lies outside the picture")
			}
			offset = area.Min
		}
	}
	frame, err := f.decode(bytes.NewReader(file))
	if err != nil || frame.Bounds() == canvas {
		return frame, err
	}
	whole := image.NewNRGBA(canvas)
	draw.Draw(whole, frame.Bounds().Add(offset), frame, frame.Bounds().Min, draw.Src)
	return whole, nil
}

// webpStill wraps a frame of an animation as a file of its own.
func webpStill(frame []byte) (file []byte, area image.Rectangle) {
	const headerSize, alphaFlag = 16, 0x10
	if len(frame) < headerSize {
		return nil, area
	}
	uint24 := func(at int) int { return int(binary.LittleEndian.Uint32(frame[at:]) & 0xffffff) }
	area = image.Rect(0, 0, uint24(6)+1, uint24(9)+1).Add(image.Pt(2*uint24(0), 2*uint24(3)))
	flags := []byte{0, 0, 0, 0}
	if bytes.HasPrefix(frame[headerSize:], []byte("ALPH")) {
		flags[0] = alphaFlag
	}
	body := slices.Concat([]byte("WEBPVP8X\x0a\x00\x00\x00"), flags, frame[6:12], frame[headerSize:])
	return append(binary.LittleEndian.AppendUint32([]byte("RIFF"), uint32(len(body))), body...), area
}

// cut splits off the first n bytes, or all that there are.
func cut(data []byte, n uint32) (head, rest []byte) {
	at := min(uint64(n), uint64(len(data)))
	return data[:at], data[at:]
}

func webpChunk(file []byte, wanted string) []byte {
	for _, rest := cut(file, 12); len(rest) >= 8; {
		name, size := string(rest[:4]), binary.LittleEndian.Uint32(rest[4:])
		chunk, after := cut(rest[8:], size)
		if name == wanted {
			return chunk
		}
		_, rest = cut(after, size%2)
	}
	return nil
}

const (
	jpegMetadata = 0xe1
	jpegScan     = 0xda
)

// jpegSegments yields each marker with its data. The last is jpegScan, with the rest of the file.
func jpegSegments(file []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		for rest := file[2:]; len(rest) >= 4; {
			marker := rest[1]
			if rest[0] != 0xff || marker == 0xff || marker == 0 { // padding
				rest = rest[1:]
				continue
			}
			if marker == jpegScan {
				yield(marker, rest[2:])
				return
			}
			var segment []byte
			if segment, rest = cut(rest[4:], uint32(max(2, binary.BigEndian.Uint16(rest[2:]))-2)); !yield(marker, segment) {
				return
			}
		}
	}
}

// jpegIsWhole reports whether the file runs to its end marker.
func jpegIsWhole(file []byte) bool {
	for marker, data := range jpegSegments(file) {
		if marker == jpegScan {
			return bytes.Contains(data, []byte("\xff\xd9"))
		}
	}
	return false
}

const exifHeader = "Exif\x00\x00"

func noExif([]byte) []byte { return nil }

func jpegExif(file []byte) []byte {
	for marker, data := range jpegSegments(file) {
		if exif, ok := bytes.CutPrefix(data, []byte(exifHeader)); ok && marker == jpegMetadata {
			return exif
		}
	}
	return nil
}

func webpExif(file []byte) []byte {
	return bytes.TrimPrefix(webpChunk(file, "EXIF"), []byte(exifHeader))
}

func pngExif(file []byte) []byte {
	for _, rest := cut(file, 8); len(rest) >= 8; {
		chunk, after := cut(rest[8:], binary.BigEndian.Uint32(rest))
		if string(rest[4:8]) == "eXIf" {
			return chunk
		}
		_, rest = cut(after, 4)
	}
	return nil
}

// orientation reads that tag from the first directory of EXIF data, or else returns 0. The imaging
// library's parser reads all directories, and a damaged file can send it round in circles.
func orientation(exif []byte) int {
	const entrySize, orientationTag = 12, 0x112
	if len(exif) < 8 {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if string(exif[:2]) == "II" {
		order = binary.LittleEndian
	}
	_, directory := cut(exif, order.Uint32(exif[4:]))
	if len(directory) < 2 {
		return 0
	}
	entries, _ := cut(directory[2:], entrySize*uint32(order.Uint16(directory)))
	for ; len(entries) >= entrySize; entries = entries[entrySize:] {
		if order.Uint16(entries) == orientationTag {
			return int(order.Uint16(entries[8:]))
		}
	}
	return 0
}
