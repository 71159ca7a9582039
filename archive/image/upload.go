package image

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"mqttdb/archive/httpsend"
	"mqttdb/archive/sink"
)

// Upload is where each image is sent by HTTP. Without URL, none is.
type Upload struct {
	URL           string            `yaml:"url"`
	Method        string            `yaml:"method"`
	BodyType      string            `yaml:"bodyType"`
	FileFieldName string            `yaml:"fileFieldName"`
	FileName      string            `yaml:"fileName"` // a pattern; if empty, that of the files
	FormData      map[string]string `yaml:"formData"`
	Headers       map[string]string `yaml:"headers"`
	Timeout       Milliseconds      `yaml:"timeout"`
	TLS           sink.TLS          `yaml:"tls"`
}

const (
	bodyBinary = "binary"
	bodyForm   = "formdata"
)

func (u *Upload) validate() error {
	if reflect.DeepEqual(*u, DefaultConfig().Upload) {
		return nil
	}
	headerName := regexp.MustCompile(`^[\w.-]+$`)
	for name, value := range u.Headers {
		if !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return sink.BadKey("headers", "each must have a name of letters, digits and hyphens, and a value on one line")
		}
	}
	switch {
	case u.Timeout <= 0:
		return sink.BadKey("timeout", "must be more than 0")
	case u.FileFieldName == "":
		return sink.BadKey("fileFieldName", "must not be empty")
	case len(u.FormData) > 0 && u.BodyType == bodyBinary:
		return sink.BadKey("formData", "needs bodyType formdata")
	}
	_, badURL := httpsend.ParseURL(u.URL)
	_, badName := newNamer(u.FileName, "")
	_, badTLS := u.TLS.Load()
	return cmp.Or(
		sink.Under("url", badURL),
		sink.OneOf("method", strings.ToUpper(u.Method), http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodGet),
		sink.OneOf("bodyType", u.BodyType, bodyBinary, bodyForm),
		sink.Under("fileName", badName),
		sink.Under("tls", badTLS),
	)
}

type uploader struct {
	*Upload
	namer    namer
	archiver string
	to       *url.URL
	client   *httpsend.Client
}

func newUploader(c *Config, archiver string) (u *uploader, err error) {
	u = &uploader{Upload: &c.Upload, archiver: archiver}
	if u.namer, err = newNamer(cmp.Or(u.FileName, c.Pattern), c.FilePrefix); err != nil {
		return nil, err
	}
	if u.to, err = httpsend.ParseURL(u.URL); err != nil {
		return nil, err
	}
	u.client, err = httpsend.New(time.Duration(u.Timeout), u.TLS, slices.Collect(maps.Values(u.Headers))...)
	return u, err
}

// refused reports whether an error of send blames the image.
func refused(err error) bool {
	return httpsend.Refused(err, http.StatusBadRequest, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity)
}

func (u *uploader) name(r *sink.Record, p *picture) string { return path.Base(u.namer.name(r, p)) }

func (u *uploader) send(ctx context.Context, r *sink.Record, p *picture) error {
	key := digest([]byte(u.archiver), []byte(r.Topic), r.Time.UTC().AppendFormat(nil, time.RFC3339Nano), []byte(p.field))
	header := http.Header{"Idempotency-Key": {key}, "Content-Type": {"image/" + p.format.name}}
	for name, value := range u.Headers {
		header.Set(name, value)
	}
	body := p.data
	if u.BodyType == bodyForm {
		var contentType string
		body, contentType = u.form(u.name(r, p), p, key)
		header.Set("Content-Type", contentType)
	}
	_, err := u.client.Do(ctx, strings.ToUpper(u.Method), u.to, header, body)
	return err
}

// form gives the same bytes each time, as a server that honours the Idempotency-Key may compare them.
// Writing to a bytes.Buffer cannot fail.
func (u *uploader) form(name string, p *picture, key string) (body []byte, contentType string) {
	var out bytes.Buffer
	form := multipart.NewWriter(&out)
	_ = form.SetBoundary(digest([]byte(key), p.data))
	for _, field := range slices.Sorted(maps.Keys(u.FormData)) {
		_ = form.WriteField(field, u.FormData[field])
	}
	file, _ := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition(u.FileFieldName, name)},
		"Content-Type":        {"image/" + p.format.name},
	})
	_, _ = file.Write(p.data)
	_ = form.Close()
	return out.Bytes(), form.FormDataContentType()
}
