package http1

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const notFound = "404 page not found\n"

func (d testFolder) serveWith(cfg FilesConfig, test func(t *testing.T, s *rig)) {
	if cfg.Dir == "" {
		cfg.Root = d.root
	}
	simulate(d.t, func(t *testing.T, s *rig) { test(t, s.serve(FilesWith(s.loop, cfg), nil)) })
}

func (d testFolder) link(name, target string) {
	if runtime.GOOS == "windows" {
		d.t.Skip("Windows lets few users make symbolic links")
	}
	require.NoError(d.t, os.Symlink(target, filepath.Join(d.dir, name)))
}

// writeDated returns once the file has a later time of change than any that was written before.
func (d testFolder) writeDated(name, content string, date time.Time) {
	probe := filepath.Join(d.dir, "../clock")
	now := func() time.Time {
		require.NoError(d.t, os.WriteFile(probe, []byte("tick"), 0o600))
		info, err := os.Stat(probe)
		require.NoError(d.t, err)
		return info.ModTime()
	}
	for start := now(); !now().After(start); {
		runtime.Gosched()
	}
	d.write(name, content)
	require.NoError(d.t, os.Chtimes(filepath.Join(d.dir, name), date, date))
}

func TestFilesHideNamesThatBeginWithADotUnlessAsked(t *testing.T) {
	d := newFolder(t, map[string]string{
		".env": "x", ".git/config": "x", "a/b/.key": "x", ".well-known/.key": "x", ".well-known/open": "open", "app": "app",
		"..2026/mounted": "open",
	})
	d.link("env", ".env")
	d.link("repository", filepath.Join(d.dir, ".git"))
	d.link("app.gz", ".env")
	d.link("..data", "..2026")
	d.link("mounted", "..data/mounted")
	hidden := []string{"/.env", "/%2eenv", "/.git/config", "/a/b/%2Ekey", "/.well-known/.key", "/env", "/repository/config"}
	d.serve("/", func(t *testing.T, s *rig) {
		c := s.dial()
		for _, header := range []string{"X-Usual: yes", "If-Match: *"} {
			for _, path := range append(hidden, "/.git", "/.git/", "/.env/", "/repository/", "/..data/mounted", "/a/%2e%2e/app") {
				c.send(get(path, header)).expect(http.StatusNotFound, notFound)
			}
			c.send(get("/.well-known/open", header)).ok("open")
			c.send(get("/mounted", header)).ok("open")
			c.send(get("/app", header, "Accept-Encoding: gzip")).ok("app")
		}
		c.send(get("/")).ok(listingOf(".well-known/", "a/", "app", "mounted"))
	})
	d.serveWith(FilesConfig{ShowHidden: true}, func(t *testing.T, s *rig) {
		c := s.dial()
		for _, path := range hidden {
			c.send(get(path)).ok("x")
		}
		c.send(get("/a/b/")).ok(listingOf(".key"))
	})
}

func listingOf(names ...string) string {
	var page strings.Builder
	for _, name := range names {
		fmt.Fprintf(&page, "<a href=\"%s\">%[1]s</a>\n", name)
	}
	return "<!doctype html>\n<meta name=\"viewport\" content=\"width=device-width\">\n<pre>\n" + page.String() + "</pre>\n"
}

func TestFilesFollowEveryLinkThatEndsInTheRoot(t *testing.T) {
	d := newFolder(t, map[string]string{"v2/deep/notes": "notes", "v2/beside": "beside"})
	d.link("../alias", "public")
	d.link("absolute", filepath.Join(d.dir, "v2/deep/notes"))
	d.link("aliased", filepath.Join(d.dir, "../alias/v2/deep/notes"))
	d.link("back", "../public/v2/deep/notes")
	d.link("latest", filepath.Join(d.dir, "v2/deep"))
	d.link("up", "latest/../beside")
	d.serve("/", func(_ *testing.T, s *rig) {
		for _, path := range []string{"/absolute", "/aliased", "/back", "/latest/notes"} {
			s.dial().send(get(path)).ok("notes")
		}
		s.dial().send(get("/up")).ok("beside")
	})
}

func TestFilesAnswerANameThatNoFileCanHaveWith404(t *testing.T) {
	newFolder(t, map[string]string{".git/config": "x"}).serve("/", func(_ *testing.T, s *rig) {
		for _, path := range []string{"/a%3Fb", "/a*", "/a%3C/b", "/NUL", "/x%5C..%5C.git%5Cconfig", "/GIT~1/config"} {
			s.dial().send(get(path)).expect(http.StatusNotFound, notFound)
		}
	})
}

func TestFilesKnowANameByOneSpellingOnly(t *testing.T) {
	newFolder(t, map[string]string{"private/Accounts.txt": "A"}).serve("/", func(_ *testing.T, s *rig) {
		s.dial().send(get("/private/Accounts.txt")).ok("A")
		for _, target := range []string{"/PRIVATE/Accounts.txt", "/private/accounts.txt", "/private./Accounts.txt", "/private%20/Accounts.txt"} {
			s.dial().send(get(target)).expect(http.StatusNotFound, notFound)
		}
	})
}

func TestFilesHaveTheClientAskAgainForAPathWithAnEscapedSlash(t *testing.T) {
	newFolder(t, map[string]string{"private/a b": "x"}).serve("/", func(t *testing.T, s *rig) {
		res := s.dial().send(get("/private%2Fa%20b?q")).expect(http.StatusTemporaryRedirect, "")
		assert.Equal(t, "/private/a%20b?q", res.Header.Get("Location"))
		s.dial().send(get("/%2Fhost/a")).expect(http.StatusNotFound, notFound)
	})
}

func TestFilesOfADirFollowItToANewRelease(t *testing.T) {
	d := newFolder(t, map[string]string{"first/v": "1", "second/v": "2"})
	d.link("current", "first")
	d.serveWith(FilesConfig{Dir: filepath.Join(d.dir, "current")}, func(t *testing.T, s *rig) {
		s.dial().send(get("/v")).ok("1")
		require.NoError(t, d.root.Remove("current"))
		pass(fileCacheLife)
		s.dial().send(get("/v")).expect(http.StatusNotFound, notFound)
		require.NoError(t, d.root.Rename("second", "current"))
		pass(fileCacheLife)
		s.dial().send(get("/v")).ok("2")
	})
}

func TestFilesNeverMixTwoVersionsOfAFile(t *testing.T) {
	d := newFolder(t, nil)
	d.serve("/", func(t *testing.T, s *rig) {
		for _, header := range []string{"X-Usual: yes", "If-Match: *"} {
			d.writeDated("a", strings.Repeat("o", hugeFile), filesWritten)
			res := s.dial().send(get("/a", header)).begin(http.MethodGet)
			pass(time.Millisecond)
			fresh := strings.Repeat("n", hugeFile+1)
			d.writeDated("a", fresh, filesWritten)
			s.dial().send(get("/a", header)).ok(fresh)
			_, err := io.ReadAll(res.Body)
			assert.Error(t, err, header)
		}
	})
}

func TestFilesTellVersionsApartThatHaveOneDateAndSize(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no time of change that a program cannot set")
	}
	for _, size := range []int{10, smallFile + 1} {
		for _, date := range []time.Time{time.Unix(1, 0), time.Unix(499162500, 0), time.Unix(631152000, 0), filesWritten} {
			d := newFolder(t, nil)
			d.serve("/", func(t *testing.T, s *rig) {
				d.writeDated("a", strings.Repeat("o", size), date)
				first, _ := s.dial().fetch(http.MethodGet, "/a")
				assert.Equal(t, date.Equal(filesWritten), first.Header.Get("Last-Modified") != "", date)
				pass(fileCacheLife)
				unchanged := get("/a", "If-None-Match: "+first.Header.Get("Etag"))
				s.dial().send(unchanged).expect(http.StatusNotModified, "")
				d.writeDated("a", strings.Repeat("n", size), date)
				pass(fileCacheLife)
				s.dial().send(unchanged).ok(strings.Repeat("n", size))
			})
		}
	}
}

func TestFilesStopTrustingADateThatTwoVersionsHaveHad(t *testing.T) {
	d, date := newFolder(t, map[string]string{"a": "old"}), filesWritten.Format(http.TimeFormat)
	unchanged := get("/a", "If-Modified-Since: "+date)
	d.serve("/", func(_ *testing.T, s *rig) { s.dial().send(unchanged).expect(http.StatusNotModified, "") })
	d.write("a", "new")
	d.serve("/", func(t *testing.T, s *rig) { // as another loop would
		for range 2 {
			assert.Empty(t, s.dial().send(unchanged).ok("new").Header.Get("Last-Modified"))
			s.dial().send(get("/a", "Range: bytes=1-", "If-Range: "+date)).ok("new")
			pass(fileCacheLife)
		}
		d.writeDated("a", "new", filesWritten.Add(time.Hour))
		pass(fileCacheLife)
		assert.NotEmpty(t, s.dial().send(unchanged).ok("new").Header.Get("Last-Modified"))
	})
}

func TestFilesClaimNoDateInTheFutureAndSeeAReturnToAnOlderVersion(t *testing.T) {
	d := newFolder(t, nil)
	d.serve("/", func(t *testing.T, s *rig) {
		d.writeDated("a", "new", time.Now().Add(time.Hour))
		date := s.dial().send(get("/a")).ok("new").Header.Get("Last-Modified")
		assert.Equal(t, time.Now().UTC().Format(http.TimeFormat), date)
		d.write("a", "old")
		pass(fileCacheLife)
		s.dial().send(get("/a", "If-Modified-Since: "+date)).ok("old")
	})
}

func TestFilesIgnoreATwinOfAnotherVersion(t *testing.T) {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = z.Write([]byte("one"))
	require.NoError(t, z.Close())
	for name, c := range map[string]struct {
		twinDate      time.Time
		content, want string
	}{
		"older":              {filesWritten.Add(-time.Millisecond), "two", "two"},
		"newer":              {filesWritten.Add(time.Second), "one", zipped.String()},
		"without a fraction": {filesWritten.Truncate(time.Second), "one", zipped.String()},
		"copied together":    {filesWritten, "one", zipped.String()},
		"one date for all":   {filesWritten, "two", "two"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newFolder(t, nil)
			d.writeDated("a.js.gz", zipped.String(), c.twinDate)
			d.writeDated("a.js", c.content, filesWritten)
			d.serve("/", func(_ *testing.T, s *rig) { s.dial().send(get("/a.js", "Accept-Encoding: gzip")).ok(c.want) })
		})
	}
}

func TestFilesCountAListingUntilItsClientHasItOrLeaves(t *testing.T) {
	d, names := newFolder(t, nil), make([]string, 2500)
	for i := range names {
		names[i] = fmt.Sprintf("%0120d", i)
		require.NoError(t, d.root.WriteFile(names[i], nil, 0o600))
	}
	d.serve("/", func(t *testing.T, s *rig) {
		reader, leaver := s.dial().send(get("/")), s.dial().send(get("/"))
		pass(time.Second)
		assert.Greater(t, s.loop.Stats().Held, int64(2*len(listingOf(names...))))
		reader.ok(listingOf(names...))
		require.NoError(t, leaver.Close())
		pass(5 * time.Second)
		assert.Zero(t, s.loop.Stats().Held)
	})
}

func TestFilesWithoutListingsDoNotShowThatADirectoryExists(t *testing.T) {
	newFolder(t, map[string]string{"bare/a": "A", "site/index.html": "<p>"}).serveWith(FilesConfig{NoListings: true}, func(_ *testing.T, s *rig) {
		c := s.dial()
		c.send(get("/bare/")).expect(http.StatusNotFound, notFound)
		c.send(get("/bare")).expect(http.StatusNotFound, notFound)
		c.send(get("/bare/a")).ok("A")
		c.send(get("/site/")).ok("<p>")
	})
}

func TestFilesFallBackToAPageButNotForAMissingScript(t *testing.T) {
	d := newFolder(t, map[string]string{"index.html": "<app>", "assets/a.js": "script", ".env": "x"})
	d.serveWith(FilesConfig{Fallback: "index.html"}, func(t *testing.T, s *rig) {
		c := s.dial()
		for _, header := range []string{"X-Usual: yes", "If-Match: *"} {
			c.send(get("/assets/a.js", header)).ok("script")
			c.send(get("/assets/b.js", header, "Accept: */*")).expect(http.StatusNotFound, notFound)
			c.send(get("/users/j.doe", header, "Accept: text/html,*/*")).ok("<app>")
			c.send(get("/.env", header, "Accept: text/html")).ok("<app>")
			c.send(get("/assets/", header)).ok("<app>")
			res := c.send(get("/users/7", header)).ok("<app>")
			assert.Equal(t, "text/html; charset=utf-8", res.Header.Get("Content-Type"))
			assert.Equal(t, "no-cache", res.Header.Get("Cache-Control"))
		}
	})
}

func TestFilesPassOnWhatIsForNoFile(t *testing.T) {
	d := newFolder(t, map[string]string{"a": "A", ".env": "x", "site/index.html": "<p>"})
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(FilesWith(s.loop, FilesConfig{Root: d.root, NoListings: true, NotFound: s.routes}), nil).dial()
		for range 2 { // the second time from the cache
			c.send(get("/a")).ok("A")
			c.send(get("/site/index.html")).expect(http.StatusMovedPermanently, "")
			for _, path := range []string{"/", "/b", "/.env", "/a/", "/b/index.html", "/ms/5", "/b//c"} {
				c.send(get(path)).ok(path)
			}
			c.send(post("/a", "body")).ok("/abody")
		}
	})
}
