package fields

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2/hpack"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

var roomy = Limits{Target: 1 << 10, Header: 1 << 20}

type tally int

func (t *tally) Charge(bytes int) { *t += tally(bytes) }

// The same bytes mean other fields once the table has changed, so this is where a cache would go wrong.
func TestCachesAgreeWithTheTablesAsTheyChange(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var held tally
		e, d, reference := Encoder{Scheme: "https", Account: &held}, Decoder{Limits: roomy, Account: &held}, hpack.NewDecoder(tableSize, nil)
		var s Section
		var lines string
		for range 500 {
			switch random.IntN(30) {
			case 0:
				e.Trim()
			case 1:
				d.Trim()
			case 2:
				e.SetTableSize(uint32(random.IntN(200)))
				e.SetTableSize(uint32(random.IntN(3)) * 3000)
			case 3, 4, 5, 6, 7, 8:
				lines = fmt.Sprintf("accept: %d\r\nuser-agent: %s\r\nmine: %d\r\n", random.IntN(3), strings.Repeat("u", 1+300*random.IntN(9)), random.IntN(2))
			}
			path := "/" + strings.Repeat("p", 100*random.IntN(3))
			h := message.Head{Method: []byte("PUT"), Target: []byte(path), Host: []byte("h"), Fields: message.Fields(lines)}
			block := e.AppendHead(nil, &h)
			require.Nil(t, d.Decode(&s, Request, block, true), "seed %d", seed)
			require.Nil(t, s.Malformed)
			require.Equal(t, "PUT "+path+" "+lines+"host: h\r\n", fmt.Sprintf("%s %s %s", s.Head.Method, s.Head.Target, s.Head.Fields), "seed %d", seed)
			clear(s.Head.Fields) // A receiver may change what it is given.

			for isResize(block[0]) { // Package hpack takes only one in a block.
				resize, rest, _ := cutEntry(block)
				_, err := reference.DecodeFull(resize)
				require.NoError(t, err)
				block = rest
			}
			decoded, err := reference.DecodeFull(block)
			require.NoError(t, err)
			require.Len(t, decoded, 4+strings.Count(lines, "\n"))
		}
	}
}

// nginx and HAProxy insert the same fields with each reply. Those must be in the table if a later block refers to them.
func TestRepeatedBlocksStillFillTheTable(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		d, reference := Decoder{Limits: roomy}, hpack.NewDecoder(tableSize, nil)
		var s Section
		check := func(block []byte) {
			decoded, err := reference.DecodeFull(block)
			failure := d.Decode(&s, Trailers, block, true)
			require.Equal(t, err == nil, failure == nil, "seed %d", seed)
			if err != nil {
				_ = reference.Close()
				return
			}
			var want []byte
			for _, f := range decoded {
				want = appendLine(want, f.Name, f.Value)
			}
			require.Equal(t, string(want), string(s.Head.Fields), "seed %d", seed)
		}
		for range 20 {
			for range random.IntN(1 << random.IntN(10)) {
				value := strings.Repeat("v", 1+int(seed)*random.IntN(3))
				check(appendText(appendText([]byte{insertedBit}, []byte("a")), []byte(value)))
				require.Less(t, len(d.owed.entries), 2*tableSize)
			}
			if random.IntN(4) == 0 {
				d.Trim()
			}
			for i := range 1 + random.IntN(2)*tableSize/fieldOverhead {
				check(appendInteger(nil, indexedBit, firstDynamicIndex+i, 7))
			}
		}
	}
}

func TestRepliesThatInsertTheSameFieldsAllocateNothing(t *testing.T) {
	d := Decoder{Limits: roomy}
	var s Section
	block := []byte("\x88\x5c\x0213\x5f\x0atext/plain")
	decode := func() {
		for range 200 {
			if d.Decode(&s, Reply, block, false) != nil || s.Head.Length != 13 {
				t.Fatal("the reply was not accepted")
			}
		}
	}
	assert.Zero(t, testing.AllocsPerRun(5, decode))
}

func TestTrimmedTableKeepsItsEntriesAndItsSize(t *testing.T) {
	var block bytes.Buffer
	var s Section
	e, d := hpack.NewEncoder(&block), Decoder{Limits: roomy}
	e.SetMaxDynamicTableSize(100 * (fieldOverhead + 4))
	for round := range 3 {
		want := ""
		for i := range 100 { // These fill the table, and need indexes of two bytes.
			require.NoError(t, e.WriteField(hpack.HeaderField{Name: "a", Value: fmt.Sprint(100 + 100*(round/2) + i)}))
			want += fmt.Sprintf("a: %d\r\n", 100+100*(round/2)+i)
		}
		require.Nil(t, d.Decode(&s, Trailers, block.Bytes(), true))
		assert.Equal(t, want, string(s.Head.Fields))
		block.Reset()
		d.Trim()
	}
	assert.NotNil(t, d.Decode(&s, Trailers, appendInteger(nil, indexedBit, firstDynamicIndex+100, 7), true))
}

func TestPathOfACachedBlockIsStillChecked(t *testing.T) {
	d := Decoder{Limits: roomy}
	var s Section
	decode := func(path string) {
		var block bytes.Buffer
		e := hpack.NewEncoder(&block)
		for _, f := range [][2]string{{":method", "GET"}, {":scheme", "http"}, {":path", path}, {":authority", "a"}} {
			require.NoError(t, e.WriteField(hpack.HeaderField{Name: f[0], Value: f[1], Sensitive: true}))
		}
		require.Nil(t, d.Decode(&s, Request, block.Bytes(), true))
	}
	decode("/first")
	decode("/second/page?a=%")
	assert.Equal(t, "/second/page", string(s.Head.EscapedPath()))
	decode("/a b")
	assert.Equal(t, errPath, s.Malformed)
	decode("/%")
	assert.Equal(t, errEscape, s.Refusal)
	decode("/" + strings.Repeat("a", roomy.Target))
	assert.Equal(t, message.ErrTargetSize, s.Refusal)
	decode("/first")
	assert.True(t, s.Malformed == nil && s.Refusal == nil)
	assert.Len(t, d.cache, 1)
}

func TestHeadsThatDifferInPathAndLengthAllocateNothing(t *testing.T) {
	client, server, requests := Encoder{Scheme: "http"}, Encoder{}, Decoder{Limits: roomy}
	request := message.Head{Method: []byte("GET"), Target: []byte("/a"), Host: []byte("h"), Fields: message.Fields("Accept: */*\r\nCookie: a=b\r\n")}
	reply := message.Head{Status: 200, Fields: message.Fields("ETag: 1\r\n")}
	var s Section
	var block []byte
	exchange := func() {
		reply.Length++
		request.Target[1] = 'a' + byte(reply.Length%26)
		block = client.AppendHead(block[:0], &request)
		if requests.Decode(&s, Request, block, true) != nil || s.Malformed != nil {
			t.Fatal("the request was not accepted")
		}
		block = server.AppendHead(block[:0], &reply)
	}
	exchange()
	exchange()
	assert.Zero(t, testing.AllocsPerRun(100, exchange))
}

func TestLargeBlocksThatRepeatAllocateNothingAndAreCharged(t *testing.T) {
	var lines message.Fields
	var thrashing []byte // It inserts more than the table holds, as nghttp2 does.
	for i := range 300 {
		lines = fmt.Appendf(lines, "x-field-%d: value\r\n", i)
		thrashing = appendText(appendText(append(thrashing, insertedBit), fmt.Appendf(nil, "x-field-%d", i)), []byte("value"))
	}
	var held tally
	e, replies, trailers := Encoder{Account: &held}, Decoder{Limits: roomy, Account: &held}, Decoder{Limits: roomy, Account: &held}
	var s Section
	var block []byte
	reply := message.Head{Status: 200, Fields: lines}
	exchange := func() {
		block = e.AppendHead(block[:0], &reply)
		if replies.Decode(&s, Reply, block, true) != nil || !bytes.Equal(s.Head.Fields, lines) ||
			trailers.Decode(&s, Trailers, thrashing, true) != nil || !bytes.Equal(s.Head.Fields, lines) {
			t.Fatal("the fields have changed")
		}
	}
	exchange()
	assert.Zero(t, held, "a block that comes once is not kept")
	for range 4 {
		exchange()
	}
	assert.Zero(t, testing.AllocsPerRun(10, exchange))
	assert.Greater(t, int(held), 3*len(lines))
	e.Trim()
	replies.Trim()
	trailers.Trim()
	assert.Zero(t, held)
}

// FuzzDecode gives the same blocks to a Decoder and to package hpack alone. Whatever is accepted must be safe in HTTP/1.
func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x82\x86\x04\x02/a\x41\x01h\x40\x01a\x01b"), []byte("\x82\x86\x04\x02/b\xbf\xbe"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		d, reference := Decoder{Limits: roomy, Account: new(tally)}, hpack.NewDecoder(tableSize, nil)
		var s Section
		for i, block := range [][]byte{first, second, second, first, second} {
			if i == 4 {
				d.Trim()
			}
			want, err := reference.DecodeFull(block)
			if d.Decode(&s, Request, block, true) != nil || len(block) > 0 && isResize(block[0]) {
				return
			}
			require.NoError(t, err)
			if s.Malformed != nil || s.Refusal != nil {
				continue
			}
			require.NotRegexp(t, `[\x00- ]`, string(s.Head.Method)+string(s.Head.Target))
			require.Regexp(t, `^([^\x00- A-Z:]+: [^\x00\r\n]*\r\n)+$`, string(s.Head.Fields))
			for _, field := range want {
				if field.Name == ":path" {
					require.Equal(t, field.Value, string(s.Head.Target))
				} else if !field.IsPseudo() {
					require.Contains(t, string(s.Head.Fields), field.Value)
				}
			}
		}
	})
}
