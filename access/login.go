package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// Errors of Login.
var (
	ErrLogin = errors.New("wrong user name or password")
	ErrBusy  = errors.New("too many logins at once; try again")
)

const (
	loginPatience = 10 * time.Second
	maxPassword   = 72 // bcrypt's limit
)

// attempt is who tries to log in from where. Counting both keeps a guesser from locking out
// the same user elsewhere, or other users behind the same proxy.
type attempt struct {
	name    string
	network netip.Prefix
}

// turn lets the attempts of one kind through one by one.
type turn struct {
	taken   chan struct{}
	waiting int // under Users.mu
}

// Login checks a password that came from the address remote. Only a user's first login is slow,
// so it suits every HTTP request. A wrong one takes a second, during which no other password
// for that name from that address is looked at. The errors are ErrLogin and ErrBusy.
func (u *Users) Login(ctx context.Context, name, password, remote string) (*User, error) {
	if name == "" { // nothing is being guessed: a browser's first request looks like this
		return &User{}, ErrLogin
	}
	who, digest := attempt{name, networkOf(remote)}, sha256.Sum256([]byte(u.salt+password))
	u.mu.Lock()
	t, a := u.turns[who], u.account(name)
	if t == nil && a.remembers(digest) {
		u.mu.Unlock()
		return a.user, nil
	}
	if t == nil {
		t = &turn{taken: make(chan struct{}, 1)}
		u.turns[who] = t
	}
	t.waiting++
	u.mu.Unlock()
	defer u.leave(who, t)

	ctx, cancel := context.WithTimeout(ctx, loginPatience)
	defer cancel()
	if !acquire(ctx, t.taken) {
		return &User{}, ErrBusy
	}
	defer func() { <-t.taken }()
	start := time.Now()
	a = u.account(name)
	err := u.check(ctx, a, password, digest)
	if err == nil {
		return a.user, nil
	}
	if errors.Is(err, ErrLogin) {
		u.logFailure(a, remote)
	}
	time.Sleep(u.penalty - time.Since(start)) // whatever ctx says, or hanging up would skip it
	return &User{}, err
}

func (u *Users) leave(who attempt, t *turn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if t.waiting--; t.waiting == 0 {
		delete(u.turns, who)
	}
}

func (u *Users) check(ctx context.Context, a *account, password string, digest [sha256.Size]byte) error {
	if a == nil || len(password) > maxPassword {
		return ErrLogin
	}
	if a.known.Load() == nil {
		if !acquire(ctx, u.hashing) {
			return ErrBusy
		}
		defer func() { <-u.hashing }()
		if a.known.Load() == nil && bcrypt.CompareHashAndPassword([]byte(a.hash), []byte(password)) == nil {
			a.known.Store(&digest)
		}
	}
	if !a.remembers(digest) {
		return ErrLogin
	}
	return nil
}

func (a *account) remembers(digest [sha256.Size]byte) bool {
	if a == nil {
		return false
	}
	known := a.known.Load()
	return known != nil && subtle.ConstantTimeCompare(known[:], digest[:]) == 1
}

// logFailure leaves out an unknown name, which is often a password in the wrong field.
func (u *Users) logFailure(a *account, remote string) {
	if a == nil {
		u.log.Warn("login failed: unknown user", "address", remote)
	} else {
		u.log.Warn("login failed: wrong password", "user", a.user.Name, "address", remote)
	}
}

func acquire(ctx context.Context, slots chan struct{}) bool {
	select {
	case slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// networkOf takes an IPv6 network as one address, since a single host can use all of it.
func networkOf(remote string) netip.Prefix {
	address, _ := netip.ParseAddrPort(remote)
	ip := address.Addr().Unmap()
	network, _ := ip.Prefix(min(ip.BitLen(), 64))
	return network
}

// HashPassword makes the hash of a password that a person chose.
func HashPassword(password string) (string, error) { return hashAt(password, bcrypt.DefaultCost) }

// GeneratePassword returns a random password and its hash. 128 random bits cannot be guessed
// however quick the hash is, so thousands of devices can log in at once after a restart.
func GeneratePassword() (password, hash string, err error) {
	password = rand.Text()
	hash, err = hashAt(password, bcrypt.MinCost)
	return password, hash, err
}

func hashAt(password string, cost int) (string, error) {
	if password == "" || len(password) > maxPassword {
		return "", fmt.Errorf("a password needs 1 to %d bytes, not %d", maxPassword, len(password))
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), cost)
	return string(hash), err
}
