package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Users is the users file of a running server.
type Users struct {
	path     string
	log      *slog.Logger
	accounts atomic.Pointer[map[string]*account]

	reloading sync.Mutex
	watchers  map[*func()]struct{}

	salt    string        // of the remembered passwords
	hashing chan struct{} // bounds the cores that logins can take
	penalty time.Duration
	mu      sync.Mutex
	turns   map[attempt]*turn
}

type account struct {
	user *User
	hash string
	// known is a quick digest of the password, from the first right login on. It is never stored.
	known *atomic.Pointer[[sha256.Size]byte]
}

// Open reads a users file. Failed logins go to log.
func Open(path string, log *slog.Logger) (*Users, error) {
	u := &Users{
		path:     path,
		log:      log,
		watchers: map[*func()]struct{}{},
		salt:     rand.Text(),
		hashing:  make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)),
		penalty:  time.Second,
		turns:    map[attempt]*turn{},
	}
	u.accounts.Store(&map[string]*account{})
	if err := u.Reload(); err != nil {
		return nil, err
	}
	return u, nil
}

// Reload reads the file again and tells the watchers. After an error the old users stay in force.
func (u *Users) Reload() error {
	u.reloading.Lock()
	defer u.reloading.Unlock()
	file, err := ReadFile(u.path)
	if err != nil {
		return err
	}
	accounts := make(map[string]*account, len(file.entries))
	for _, user := range file.Users() {
		a := &account{user, file.entries[user.Name].Password, new(atomic.Pointer[[sha256.Size]byte])}
		digest := sha256.Sum256([]byte(a.hash))
		user.stamp = hex.EncodeToString(digest[:8])
		if old := u.account(user.Name); old != nil && old.hash == a.hash {
			a.known = old.known
		}
		accounts[user.Name] = a
	}
	u.accounts.Store(&accounts)
	for changed := range u.watchers {
		(*changed)()
	}
	return nil
}

// Len returns the number of users.
func (u *Users) Len() int { return len(*u.accounts.Load()) }

// Watch calls changed after each Reload, until stop is called.
func (u *Users) Watch(changed func()) (stop func()) {
	u.reloading.Lock()
	defer u.reloading.Unlock()
	u.watchers[&changed] = struct{}{}
	return func() {
		u.reloading.Lock()
		defer u.reloading.Unlock()
		delete(u.watchers, &changed)
	}
}

// Current returns the rights that someone who logged in earlier has now. It reports false if the
// user has been removed or given another password since. Nil stays nil, also with nil Users.
func (u *Users) Current(earlier *User) (*User, bool) {
	if earlier == nil {
		return nil, true
	}
	return u.Resume(earlier.Name, earlier.stamp)
}

// Resume is Current for a login that was stored as its name and Stamp.
// When it reports false, the user has no rights: nil would have them all.
func (u *Users) Resume(name, stamp string) (*User, bool) {
	if a := u.account(name); a != nil && a.user.stamp == stamp {
		return a.user, true
	}
	return &User{Name: name}, false
}

func (u *Users) account(name string) *account { return (*u.accounts.Load())[name] }
