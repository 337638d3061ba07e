package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("../../../..")

	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	inlineCode  = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	// A page's path is not part of a longer one, such as that of an agent's file.
	pageInCode = regexp.MustCompile(`(?:^|[^\w/]|\.\./)(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range files(t, ".md") {
		for _, target := range links(t, page) {
			checkTarget(t, page, target)
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	listed := links(t, index)
	for _, page := range files(t, ".md") {
		if strings.HasPrefix(page, "docs/") && page != index && !slices.Contains(listed, page) {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	kinds := []string{".go", ".ts", ".tsx", ".mjs", ".py", ".sh", ".yml", ".yaml", ".env", ".conf", ".service", ".md"}
	for _, file := range append(files(t, kinds...), "Makefile", ".ci/run", "deploy/Dockerfile") {
		for _, match := range pageInCode.FindAllStringSubmatch(read(t, file), -1) {
			checkTarget(t, file, match[1])
		}
	}
}

// checkTarget fails unless target, a path from the top with perhaps an anchor, exists.
func checkTarget(t *testing.T, from, target string) {
	t.Helper()
	file, anchor, _ := strings.Cut(target, "#")
	if _, err := fs.Stat(repository, file); err != nil {
		t.Errorf("%s points to %s, which does not exist", from, file)
		return
	}
	if anchor != "" && !slices.Contains(anchors(t, file), anchor) {
		t.Errorf("%s points to %s, but that page has no such heading", from, target)
	}
}

// links returns the targets of a page's relative links, as paths from the top.
func links(t *testing.T, page string) (targets []string) {
	for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, page), ""), -1) {
		switch target := match[1]; {
		case strings.Contains(target, ":"):
		case strings.HasPrefix(target, "#"):
			targets = append(targets, page+target)
		default:
			targets = append(targets, path.Join(path.Dir(page), target))
		}
	}
	return targets
}

// anchors returns the anchors that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func prose(t *testing.T, page string) string {
	return fencedCode.ReplaceAllString(read(t, page), "")
}

// files lists the project's own files that have one of the extensions.
func files(t *testing.T, extensions ...string) (found []string) {
	t.Helper()
	notOurs := []string{"node_modules", "testdata", "bin", "dist"}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || slices.Contains(notOurs, entry.Name())) {
			return fs.SkipDir
		}
		if slices.Contains(extensions, path.Ext(name)) {
			found = append(found, name)
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found no %v files: %v", extensions, err)
	}
	return found
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
