package doctest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"golang.org/x/tools/imports"
)

const root = "../../.."

// preamble goes before a block of declarations. Unused imports are dropped, and the standard library's added.
const preamble = `package page

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/codec/protocodec"
	"github.com/fencecache/fencecache/fencecachetest"
	"github.com/fencecache/fencecache/outbox"
)
`

type page struct {
	code    [][]byte
	links   []string
	anchors []string
}

// readPages returns every page by its path from here.
func readPages(t *testing.T) map[string]page {
	t.Helper()
	pages := map[string]page{}
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".md" {
			pages[path] = readPage(t, path)
		}
		return err
	}))
	require.Contains(t, pages, filepath.Join(root, "README.md"))
	return pages
}

func readPage(t *testing.T, path string) (p page) {
	t.Helper()
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	markdown := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithParserOptions(parser.WithAutoHeadingID()))
	require.NoError(t, ast.Walk(markdown.Parser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			if string(node.Language(source)) == "go" {
				p.code = append(p.code, node.Lines().Value(source))
			}
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			id, _ := node.AttributeString("id")
			p.anchors = append(p.anchors, fmt.Sprintf("%s", id))
		}
		return ast.WalkContinue, nil
	}))
	return p
}

// A block is a whole file, or declarations that share a package with the page's other ones.
func TestGoCodeCompiles(t *testing.T) {
	here, err := os.Getwd()
	require.NoError(t, err)
	scratch := t.TempDir()
	overlay := map[string]string{}
	args := []string{"build", "-o", os.DevNull, "-overlay", filepath.Join(scratch, "overlay.json")}
	for path, p := range readPages(t) {
		name := strings.NewReplacer(root+"/", "", "/", "_", ".md", "").Replace(path)
		for i, code := range p.code {
			dir := fmt.Sprintf("%s_%d", name, i)
			if !bytes.HasPrefix(code, []byte("package ")) {
				dir = name
				code, err = imports.Process(filepath.Join(scratch, "block.go"), append([]byte(preamble), code...), nil)
				require.NoError(t, err, "%s, block %d", path, i+1)
			}
			file := filepath.Join(scratch, fmt.Sprintf("%s_%d", name, i))
			require.NoError(t, os.WriteFile(file, code, 0o600))
			overlay[filepath.Join(here, dir, fmt.Sprintf("block%d.go", i+1))] = file
			args = append(args, "./"+dir)
		}
	}
	require.NotEmpty(t, overlay)
	config, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(scratch, "overlay.json"), config, 0o600))

	output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := readPages(t)
	for path, p := range pages {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, "%s links to %s", path, link) && anchor != "" {
				assert.Contains(t, pages[target].anchors, anchor, "%s links to %s", path, link)
			}
		}
	}
}
