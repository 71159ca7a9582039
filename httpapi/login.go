package httpapi

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"mqttdb/access"
	"mqttdb/internal/fault"
)

const tokenLife = 12 * time.Hour

var (
	errNoLogin = errors.New("log in with a user name and password")
	errToken   = errors.New("this login has ended; log in again")
)

// login sets c.user from a password or a token.
func (c *call) login() error {
	if c.opts.Users == nil {
		return nil
	}
	err := errNoLogin
	if token, found := strings.CutPrefix(c.r.Header.Get("Authorization"), "Bearer "); found {
		c.user, err = c.redeem(token, time.Now())
	} else if name, password, found := c.r.BasicAuth(); found {
		c.user, err = c.opts.Users.Login(c.r.Context(), name, password, c.r.RemoteAddr)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, access.ErrBusy):
		return withStatus(http.StatusTooManyRequests, fault.New(fault.Unavailable, "%w", err))
	case c.r.Header["X-Requested-With"] != nil: // the page has a form, and Basic would open the browser's
		c.header("Www-Authenticate", `Bearer realm="mqttdb"`)
	default:
		c.header("Www-Authenticate", `Basic realm="mqttdb", charset="UTF-8"`)
	}
	return withStatus(http.StatusUnauthorized, fault.New(fault.Forbidden, "%w", err))
}

// session says who the caller is. For a password it gives a token, so that the page keeps no password.
func (c *call) session() error {
	reply := fields{"ok": true, "database": c.opts.Name, "admin": c.user.IsAdmin()}
	if c.user != nil {
		reply["user"] = c.user.Name
		if _, _, found := c.r.BasicAuth(); found {
			reply["token"] = c.issue(c.user, time.Now())
		}
	}
	text, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, string(text))
}

// claim is what a token says. Its signature is made with a key that ends with the process.
type claim struct {
	Name, Stamp string
	Until       int64
}

var tokenText = base64.RawURLEncoding

func (s *Server) issue(user *access.User, now time.Time) string {
	text, _ := json.Marshal(claim{user.Name, user.Stamp(), now.Add(tokenLife).Unix()}) // plain data
	return tokenText.EncodeToString(append(s.sign(text), text...))
}

func (s *Server) redeem(token string, now time.Time) (*access.User, error) {
	var says claim
	signed, err := tokenText.DecodeString(token)
	if err != nil || len(signed) < sha256.Size || !hmac.Equal(signed[:sha256.Size], s.sign(signed[sha256.Size:])) ||
		json.Unmarshal(signed[sha256.Size:], &says) != nil || now.Unix() > says.Until {
		return &access.User{}, errToken
	}
	user, valid := s.opts.Users.Resume(says.Name, says.Stamp)
	if !valid {
		return user, errToken
	}
	return user, nil
}

func (s *Server) sign(text []byte) []byte {
	mac := hmac.New(sha256.New, s.tokenKey)
	mac.Write(text)
	return mac.Sum(nil)
}
