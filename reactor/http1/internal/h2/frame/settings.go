package frame

import "encoding/binary"

// SettingSize is the size of each entry in a SETTINGS frame.
const SettingSize = 6

// A SettingID names a setting.
type SettingID uint16

// The settings. Any other is to be ignored.
const (
	HeaderTableSize SettingID = 1 + iota
	EnablePush
	MaxConcurrentStreams
	InitialWindowSize
	MaxFrameSize
	MaxHeaderListSize
)

// A Setting is one entry in a SETTINGS frame.
type Setting struct {
	ID    SettingID
	Value uint32
}

// ParseSetting reads the first SettingSize bytes of p, and checks the value's range.
func ParseSetting(p []byte) (Setting, *Error) {
	s := Setting{SettingID(binary.BigEndian.Uint16(p)), binary.BigEndian.Uint32(p[2:])}
	switch {
	case s.ID == EnablePush && s.Value > 1, s.ID == MaxFrameSize && (s.Value < MaxPayload || s.Value >= 1<<24):
		return s, errSetting
	case s.ID == InitialWindowSize && s.Value > MaxWindow:
		return s, ErrWindowSize
	}
	return s, nil
}

// AppendSettings adds a SETTINGS frame to dst.
func AppendSettings(dst []byte, settings ...Setting) []byte {
	dst = AppendHeader(dst, Settings, 0, 0, len(settings)*SettingSize)
	for _, s := range settings {
		dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(dst, uint16(s.ID)), s.Value)
	}
	return dst
}
