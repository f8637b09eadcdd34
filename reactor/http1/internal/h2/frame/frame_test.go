package frame

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
)

// FuzzParse compares the grammar with x/net's: a frame that we accept must mean the same there.
func FuzzParse(f *testing.F) {
	f.Add(AppendBlock(nil, 1, []byte("block"), true))
	f.Add(append(AppendHeader(nil, Data, Padded, 3, 4), 1, 'a', 'b', 0))
	f.Add(append(AppendHeader(nil, Headers, Padded|HasPriority, 3, 8), 1, 0, 0, 0, 3, 9, 'a', 0))
	f.Add(AppendReset(nil, 1, Cancel))
	f.Add(AppendWindowUpdate(nil, 0, 7))
	f.Add(AppendPing(nil, Ack, []byte("12345678")))
	f.Add(AppendGoAway(nil, 5, EnhanceYourCalm, "why"))
	f.Add(AppendSettings(nil, Setting{InitialWindowSize, 9}, Setting{MaxFrameSize, 9}))
	f.Fuzz(func(t *testing.T, p []byte) {
		if len(p) < HeaderSize {
			return
		}
		h, payload := ParseHeader(p), p[HeaderSize:]
		if h.Check() != nil || len(payload) < h.Length {
			return
		}
		payload = payload[:h.Length]
		size, fault := h.Content(payload)
		framer := http2.NewFramer(nil, bytes.NewReader(p))
		framer.AllowIllegalReads = true
		theirs, err := framer.ReadFrame()
		if h.Type == Data || h.Type == Headers {
			require.Equal(t, err != nil, fault != nil)
		}
		if err != nil {
			return
		}
		assert.Equal(t, theirs.Header().StreamID, h.Stream)
		switch theirs := theirs.(type) {
		case *http2.DataFrame:
			assert.Equal(t, string(theirs.Data()), string(payload[h.Lead():][:size]))
		case *http2.HeadersFrame:
			assert.Equal(t, string(theirs.HeaderBlockFragment()), string(payload[h.Lead():][:size]))
			assert.Equal(t, theirs.Priority.StreamDep == h.Stream, h.DependsOnItself(payload))
		case *http2.RSTStreamFrame:
			assert.EqualValues(t, theirs.ErrCode, ParseCode(payload))
		case *http2.WindowUpdateFrame:
			assert.Equal(t, theirs.Increment, Uint31(payload))
		case *http2.GoAwayFrame:
			last, code, reason := ParseGoAway(payload)
			assert.Equal(t, []any{theirs.LastStreamID, Code(theirs.ErrCode), string(theirs.DebugData())}, []any{last, code, string(reason)})
		case *http2.SettingsFrame:
			for i := range theirs.NumSettings() {
				s, fault := ParseSetting(payload[i*SettingSize:])
				assert.Equal(t, theirs.Setting(i), http2.Setting{ID: http2.SettingID(s.ID), Val: s.Value})
				assert.True(t, s.ID > MaxHeaderListSize || (fault == nil) == (theirs.Setting(i).Valid() == nil))
			}
		}
	})
}
