// Command generate writes what follows from the table of operations: the methods of the root package's Scope and of
// the Go client, the types and operations of the TypeScript and Python packages, and the manual's reference of routes.
// `make generate` runs it at the top of the repository.
//
// It is internal to Wardrik and may change in any release.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/http/routes/generate/sdk"
)

func main() {
	if err := write(); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func write() error {
	files, err := generate(".")
	if err != nil {
		return err
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns each file's content by its path from root, the top of the repository.
func generate(root string) (map[string][]byte, error) {
	table := routes.Table()
	methods, err := methodsOf(table, filepath.Join(root, "runtime/api"))
	if err != nil {
		return nil, err
	}
	document, err := routes.OpenAPI(table)
	if err != nil {
		return nil, err
	}
	files, err := sdk.Files(document)
	if err != nil {
		return nil, err
	}
	files["docs/reference/routes.md"] = reference(table)
	for _, file := range goFiles {
		files[file.path], err = file.source(root, methods)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.path, err)
		}
	}
	return files, nil
}
