package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/wardrikd/wardrik/cluster/keyring"
)

// The files that a node started alone keeps in its data directory.
const (
	keyFile   = "key"
	TokenFile = "token"
)

// DataFlag is the flag of every command that uses a node's data directory.
type DataFlag struct {
	Data string `placeholder:"DIR" help:"The node's data directory (default: wardrik under $XDG_DATA_HOME or ~/.local/share)."`
}

func (f DataFlag) Dir() (DataDir, error) {
	dir := f.Data
	if dir == "" {
		base := os.Getenv("XDG_DATA_HOME")
		if !filepath.IsAbs(base) { // the XDG specification says to ignore a relative one
			home, err := os.UserHomeDir()
			if err != nil {
				return "", errors.New("there is no home directory to keep data in: set --data")
			}
			base = filepath.Join(home, ".local", "share")
		}
		dir = filepath.Join(base, "wardrik")
	}
	dir, err := filepath.Abs(dir)
	return DataDir(dir), err
}

// ClusterKey is WARDRIK_KEY, or else the key that a node started alone wrote.
func (f DataFlag) ClusterKey() (string, error) {
	if key := os.Getenv("WARDRIK_KEY"); key != "" {
		return key, nil
	}
	dir, err := f.Dir()
	if err != nil {
		return "", errors.New("set WARDRIK_KEY to the cluster's key, or --data to the directory that holds it")
	}
	key, err := dir.Read(keyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf(
			"there is no key in %s: set WARDRIK_KEY to the cluster's key, or --data to the directory that holds it",
			dir)
	}
	return key, err
}

func (f DataFlag) Keys() (keyring.Keyring, error) {
	key, err := f.ClusterKey()
	if err != nil {
		return keyring.Keyring{}, err
	}
	keys, err := keyring.Parse(key)
	if err != nil {
		return keys, fmt.Errorf("WARDRIK_KEY: %w", err)
	}
	return keys, nil
}

// DataDir is the path of a node's data directory.
type DataDir string

func (d DataDir) Path(name string) string { return filepath.Join(string(d), name) }

func (d DataDir) Read(name string) (string, error) {
	text, err := os.ReadFile(d.Path(name))
	return strings.TrimSpace(string(text)), err
}

// ReadOrCreate returns the secret in a file, after writing a new one if there is no file.
func (d DataDir) ReadOrCreate(name string, generate func() (string, error)) (string, error) {
	secret, err := d.Read(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	if secret, err = generate(); err != nil {
		return "", err
	}
	if err := d.Create(name, secret+"\n"); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("write %s: %w", d.Path(name), err)
	}
	return d.Read(name)
}

// Create makes a file appear whole and durable, or not at all. It links rather
// than renames, so that of two nodes started at once neither replaces the other's.
func (d DataDir) Create(name, text string) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(string(d), "."+name+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), d.Path(name)); err != nil {
		return err
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// holdsNode reports whether a node has ever started in the directory.
func (d DataDir) holdsNode() bool {
	_, err := os.Stat(d.Path("node.json"))
	return err == nil
}
