package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/interop"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/route"
)

// A grpcPanicLogger lets a test survive a failed case of package interop, which logs it as fatal and then exits.
type grpcPanicLogger struct{ grpclog.LoggerV2 }

func (grpcPanicLogger) Fatalln(args ...any) { panic(fmt.Sprint(args...)) }

func init() {
	grpclog.SetLoggerV2(grpcPanicLogger{grpclog.NewLoggerV2(io.Discard, io.Discard, os.Stderr)})
}

func grpcNewServer(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(options...)
	testpb.RegisterTestServiceServer(server, interop.NewTestServer())
	return server
}

// grpcListen runs server with grpc-go's own HTTP/2 until the test ends, and returns its address.
func grpcListen(t *testing.T, server *grpc.Server) string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(ln) }() // It fails only by being stopped.
	t.Cleanup(server.Stop)
	return ln.Addr().String()
}

// grpcDial returns a client of addr, which uses TLS if the scheme is https.
func grpcDial(t *testing.T, scheme, addr string, cert rig.Certificate) *grpc.ClientConn {
	security := insecure.NewCredentials()
	if scheme == "https" {
		security = credentials.NewTLS(cert.Client)
	}
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithNoProxy(), grpc.WithDisableRetry(), grpc.WithTransportCredentials(security))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func grpcContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	t.Cleanup(cancel)
	return ctx
}

// grpcRunInterop runs grpc-go's interoperability cases on one connection. The ones that give up on a call come
// early, so that the rest show that the connection has taken no harm.
func grpcRunInterop(t *testing.T, conn *grpc.ClientConn) {
	client := testpb.NewTestServiceClient(conn)
	with := func(run func(context.Context, testpb.TestServiceClient, ...grpc.CallOption)) func(context.Context) {
		return func(ctx context.Context) { run(ctx, client) }
	}
	for _, tc := range []struct {
		name string
		run  func(context.Context)
	}{
		{"empty_unary", with(interop.DoEmptyUnaryCall)},
		{"timeout_on_sleeping_server", with(interop.DoTimeoutOnSleepingServer)},
		{"cancel_after_begin", with(interop.DoCancelAfterBegin)},
		{"cancel_after_first_response", with(interop.DoCancelAfterFirstResponse)},
		{"large_unary", with(interop.DoLargeUnaryCall)},
		{"client_streaming", with(interop.DoClientStreaming)},
		{"server_streaming", with(interop.DoServerStreaming)},
		{"ping_pong", with(interop.DoPingPong)},
		{"empty_stream", with(interop.DoEmptyStream)},
		{"custom_metadata", with(interop.DoCustomMetadata)},
		{"status_code_and_message", with(interop.DoStatusCodeAndMessage)},
		{"special_status_message", with(interop.DoSpecialStatusMessage)},
		{"unimplemented_method", func(ctx context.Context) { interop.DoUnimplementedMethod(ctx, conn) }},
		{"unimplemented_service", func(ctx context.Context) {
			interop.DoUnimplementedService(ctx, testpb.NewUnimplementedServiceClient(conn))
		}},
	} {
		t.Run(tc.name, func(t *testing.T) { assert.NotPanics(t, func() { tc.run(grpcContext(t)) }) })
	}
}

func TestGRPCBehindAdaptSharesItsPortWithPages(t *testing.T) {
	cert := rig.NewCertificate(t)
	for name, newHandler := range map[string]func(*grpc.Server) http1.Handler{
		"under ServeMux": func(rpc *grpc.Server) http1.Handler {
			mux := http.NewServeMux()
			mux.Handle("POST /", rpc)
			mux.HandleFunc("GET /page", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a page") })
			return http1.Adapt(mux, nil)
		},
		"under route": func(rpc *grpc.Server) http1.Handler {
			mux := route.New()
			mux.Handle("POST /grpc.testing.TestService/", http1.Adapt(rpc, nil))
			mux.Handle("GET /page", func(w *http1.Response, _ *http1.Request) { fmt.Fprint(w, "a page") })
			return mux.Serve
		},
	} {
		for scheme, secure := range map[string]*tls.Config{"http": nil, "https": serverConfigOf(t, cert)} {
			t.Run(name+" "+scheme, func(t *testing.T) {
				addr := serveOnLoop(t, newHandler(grpcNewServer()), nil, secure)
				grpcRunInterop(t, grpcDial(t, scheme, addr, cert))
				site := httpSite{url: scheme + "://" + addr, cert: cert}
				for _, version := range []string{"1.1", "2"} {
					assert.Equal(t, "a page "+version, site.curl(t, version, "-w", " %{http_version}", site.url+"/page"))
				}
			})
		}
	}
}

func TestGRPCServerCanBeTheOnlyHandler(t *testing.T) {
	addr := serveOnLoop(t, http1.Adapt(grpcNewServer(), nil), nil, nil)
	grpcRunInterop(t, grpcDial(t, "http", addr, rig.Certificate{}))
}

func TestGRPCPassesThroughTheProxy(t *testing.T) {
	cert := rig.NewCertificate(t)
	t.Setenv("SSL_CERT_FILE", cert.CertFile) // for the proxy
	plain := "h2c://" + grpcListen(t, grpcNewServer())
	secure := "https://" + grpcListen(t, grpcNewServer(grpc.Creds(credentials.NewTLS(serverConfigOf(t, cert)))))
	for name, tc := range map[string]struct {
		scheme string
		flags  []string
	}{
		"without TLS":       {"http", []string{"-to", plain}},
		"TLS on both sides": {"https", []string{"-to", secure}},
		"by a route":        {"https", []string{"-route", "/grpc.testing.TestService=" + plain}},
	} {
		t.Run(name, func(t *testing.T) {
			site := httpStart(t, tc.scheme, append([]string{"proxy"}, tc.flags...)...)
			grpcRunInterop(t, grpcDial(t, tc.scheme, site.addr, site.cert))
			assert.Zero(t, site.Stop())
			assert.Equal(t, "listening on "+site.url+"\n", site.Output(), "a call that its client gave up is no fault of the upstream")
		})
	}
}

// grpcOpenCall returns a call that has reached the server, and that goes on.
func grpcOpenCall(ctx context.Context, t *testing.T, client testpb.TestServiceClient) testpb.TestService_FullDuplexCallClient {
	call, err := client.FullDuplexCall(ctx)
	require.NoError(t, err)
	require.NoError(t, call.Send(&testpb.StreamingOutputCallRequest{ResponseParameters: []*testpb.ResponseParameters{{Size: 1}}}))
	_, err = call.Recv()
	require.NoError(t, err)
	return call
}

func TestGRPCThroughTheProxyIsUnavailableOnceTheUpstreamDies(t *testing.T) {
	upstream := grpcNewServer()
	site := httpStart(t, "http", "proxy", "-to", "h2c://"+grpcListen(t, upstream))
	ctx, client := grpcContext(t), testpb.NewTestServiceClient(grpcDial(t, "http", site.addr, site.cert))
	call := grpcOpenCall(ctx, t, client)
	upstream.Stop()

	_, err := call.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err), "the call under way: %v", err)
	_, err = client.EmptyCall(ctx, &testpb.Empty{})
	assert.Equal(t, codes.Unavailable, status.Code(err), "a new call: %v", err)
	assert.NotContains(t, err.Error(), "unexpected HTTP status", "the proxy gives a status of gRPC's own")
}

func TestGRPCCancellationReachesTheUpstreamAndSparesOtherCalls(t *testing.T) {
	ended := make(chan error, 2)
	upstream := grpcNewServer(grpc.StreamInterceptor(func(srv any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		err := next(srv, s)
		ended <- err
		return err
	}))
	site := httpStart(t, "http", "proxy", "-to", "h2c://"+grpcListen(t, upstream))
	client := testpb.NewTestServiceClient(grpcDial(t, "http", site.addr, site.cert))
	kept := grpcOpenCall(grpcContext(t), t, client)
	ctx, cancel := context.WithCancel(t.Context())
	grpcOpenCall(ctx, t, client)
	cancel()
	assert.Equal(t, codes.Canceled, status.Code(awaitOutcome(t, ended)))

	require.NoError(t, kept.CloseSend())
	_, err := kept.Recv()
	assert.ErrorIs(t, err, io.EOF)
	assert.NoError(t, awaitOutcome(t, ended))
}

func TestGRPCCallsOfOneConnectionAreBalanced(t *testing.T) {
	var calls [2]atomic.Int64
	args := []string{"proxy"}
	for i := range calls {
		count := grpc.StreamInterceptor(func(srv any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			calls[i].Add(1)
			return next(srv, s)
		})
		args = append(args, "-to", "h2c://"+grpcListen(t, grpcNewServer(count)))
	}
	site := httpStart(t, "http", args...)
	client := testpb.NewTestServiceClient(grpcDial(t, "http", site.addr, site.cert))
	for range 10 {
		grpcOpenCall(grpcContext(t), t, client)
	}
	assert.Equal(t, []int64{5, 5}, []int64{calls[0].Load(), calls[1].Load()})
}
