package httpwire

import "testing"

func BenchmarkRequestHead(b *testing.B) {
	const start = "GET /plaintext HTTP/1.1\r\nHost: 127.0.0.1:8080\r\n"
	for name, request := range map[string]string{
		"simple": start + "\r\n",
		"query":  "GET /search?q=event+loop&page=2 HTTP/1.1\r\nHost: 127.0.0.1:8080\r\n\r\n",
		"browser": start + "Connection: keep-alive\r\n" +
			"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 Safari/537.36\r\n" +
			"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r\n" +
			"Accept-Encoding: gzip, deflate, br\r\nAccept-Language: en-GB,en;q=0.9\r\nSec-Fetch-Mode: navigate\r\n" +
			"Cookie: id=0123456789abcdef0123456789abcdef\r\n\r\n",
	} {
		b.Run(name, func(b *testing.B) {
			data := []byte(request)
			for b.Loop() {
				var h RequestHead
				if n, err := h.Parse(data, Limits{Target: 1 << 10, Head: 1 << 10}, &lastHost); n != len(data) {
					b.Fatal(n, err)
				}
			}
		})
	}
}
