package image

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"sync"

	"github.com/kovidgoyal/imaging"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

// maxSide is JPEG's limit. It also bounds the tables that scaling needs.
const maxSide = 65535

// decoding is held for each image, so that all archivers together have one in memory.
var decoding sync.Mutex

// uprights undo the EXIF orientations. From sideways on, they swap width and height.
var uprights = [...]func(image.Image) image.Image{
	2: imaging.FlipH, 3: imaging.Rotate180, 4: imaging.FlipV,
	5: imaging.Transpose, 6: imaging.Rotate270, 7: imaging.Transverse, 8: imaging.Rotate90,
}

const sideways = 5

func (s Size) within(maxPixels int64) error {
	if max(s.Width, s.Height) > maxSide || int64(s.Width)*int64(s.Height) > maxPixels {
		return fmt.Errorf("image too large: %s is over maxPixels (%d), or has a side over %d", s, maxPixels, maxSide)
	}
	return nil
}

func (s Size) turned() Size { return Size{s.Height, s.Width} }

// process checks p, and makes it what is to be stored.
func (c *Config) process(p *picture) (err error) {
	decoding.Lock()
	defer decoding.Unlock()
	defer func() {
		if failure := recover(); failure != nil { // no message may end the process
			err = fmt.Errorf("broken image: %v", failure)
		}
	}()

	header, err := p.format.config(bytes.NewReader(p.data))
	if err != nil {
		return fmt.Errorf("broken image: %w", err)
	}
	p.size = Size{header.Width, header.Height}
	if min(header.Width, header.Height) < 1 {
		return fmt.Errorf("broken image: its size is %s", p.size)
	}
	if err := p.size.within(c.MaxPixels); err != nil {
		return err
	}
	asReceived := c.Format == formatKeep && c.Resize == Size{} && c.Thumbnail == Size{}
	// Decoding would be slow, and refuses frames that cameras send without their Huffman tables.
	if asReceived && p.format == jpegFormat && jpegIsWhole(p.data) {
		return nil
	}
	frame, err := p.format.firstFrame(p.data, p.size)
	switch {
	case err != nil:
		return fmt.Errorf("broken image: %w", err)
	case asReceived:
		return nil
	}
	return c.transform(p, frame)
}

func (c *Config) transform(p *picture, frame image.Image) error {
	turn := orientation(p.format.exif(p.data))
	if turn >= len(uprights) {
		turn = 0
	}
	unturned := func(s Size) Size {
		if turn >= sideways {
			return s.turned()
		}
		return s
	}
	p.size = c.target(unturned(p.size))
	if err := p.size.within(c.MaxPixels); err != nil {
		return err
	}
	frame = scale(frame, unturned(p.size)) // first, as the result is mostly smaller
	if upright := uprights[turn]; upright != nil {
		frame = upright(frame)
	}
	return c.encode(p, frame)
}

// target returns the size that an upright image is to have.
func (c *Config) target(from Size) Size {
	box := c.Resize
	if box.Width > 0 && box.Height > 0 {
		return box
	}
	factor := math.Inf(1)
	if box == (Size{}) {
		box, factor = c.Thumbnail, 1
	}
	if box.Width > 0 {
		factor = min(factor, float64(box.Width)/float64(from.Width))
	}
	if box.Height > 0 {
		factor = min(factor, float64(box.Height)/float64(from.Height))
	}
	times := func(side int) int { return int(max(1, min(math.Round(float64(side)*factor), math.MaxInt32))) }
	return Size{times(from.Width), times(from.Height)}
}

func scale(frame image.Image, to Size) image.Image {
	from := frame.Bounds().Size()
	if from == image.Pt(to.Width, to.Height) {
		return frame
	}
	if to.Width > from.X && to.Height < from.Y { // widening first could take more memory than either size
		frame = imaging.Resize(frame, from.X, to.Height, imaging.Linear)
	}
	return imaging.Resize(frame, to.Width, to.Height, imaging.Linear)
}

func (c *Config) encode(p *picture, frame image.Image) (err error) {
	name := c.Format
	if name == formatKeep {
		name = p.format.name
	}
	var out bytes.Buffer
	switch name {
	case jpegFormat.name:
		frame = imaging.PasteOntoBackground(frame, color.White)
		p.format, err = jpegFormat, jpeg.Encode(&out, frame, &jpeg.Options{Quality: c.Quality})
	case bmpFormat.name:
		err = bmp.Encode(&out, frame)
	case tiffFormat.name:
		err = tiff.Encode(&out, frame, &tiff.Options{Compression: tiff.Deflate})
	default: // Go cannot write WebP, and GIF would lose colours
		p.format, err = pngFormat, png.Encode(&out, frame)
	}
	p.data = out.Bytes()
	return err
}
