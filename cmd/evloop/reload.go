package main

import (
	"fmt"
	"log/slog"

	"github.com/evloop/evloop/reactor"
)

// reload is what SIGHUP does. The log is reopened even if the rest fails, since its old file may be about to go.
func (s *server) reload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options == nil { // The server has failed to start, or has ended.
		return
	}
	if err := s.log.reopen(); err != nil {
		slog.Error("evloop: the access log could not be reopened, so the old one stays", "err", err)
	}
	if s.reread == nil && len(s.options.certs) == 0 {
		return
	}
	if err := s.adoptAgain(); err != nil {
		slog.Error("evloop: the new configuration is bad, so the old one stays", "err", err)
		return
	}
	slog.Info("evloop: the configuration was reloaded")
}

func (s *server) adoptAgain() error {
	if s.reread == nil {
		return s.adopt(s.options)
	}
	o, err := s.reread()
	if err != nil {
		return err
	}
	if err := o.checkReload(s.options); err != nil {
		return err
	}
	return s.adopt(o)
}

// adopt makes o the server's options, or changes nothing. All that can fail or take time comes first. The rest
// happens while the loops are held, so that no client meets half of the change.
func (s *server) adopt(o *options) error {
	certs, err := loadCertificates(o)
	if err != nil {
		return err
	}
	plan, err := s.planListeners(o)
	if err != nil {
		return err
	}
	log, err := s.logFor(o)
	if err != nil {
		return err
	}
	applied := make(chan struct{}, len(s.workers))
	err = s.loops.Change(func() error {
		if err := s.moveListeners(o, plan); err != nil {
			return err
		}
		s.certificates.Store(&certs)
		s.grace.Store(int64(o.grace))
		for loop, w := range s.workers {
			s.onLoop(loop, func() {
				w.apply(o, httpsPort(plan), log)
				applied <- struct{}{}
			})
		}
		return nil
	})
	if err != nil {
		s.closeLog(log, s.log)
		return err
	}
	for range s.workers {
		select {
		case <-applied:
		case <-s.ended:
		}
	}
	s.closeLog(s.log, log)
	s.options, s.log = o, log
	for _, l := range plan {
		if !l.kept {
			fmt.Fprintf(s.stdout, "listening on %s://%s\n", l.scheme, l.bound)
		}
	}
	return nil
}

// logFor returns the access log that o asks for, which may be the one that is open.
func (s *server) logFor(o *options) (*accessLog, error) {
	switch running := s.options; {
	case o.accessLog == "":
		return nil, nil
	case running != nil && running.accessLog == o.accessLog && running.jsonLog == o.jsonLog:
		return s.log, nil
	}
	return openAccessLog(o, s.stdout)
}

func (s *server) closeLog(log, kept *accessLog) {
	if log != kept {
		log.close(s.stderr)
	}
}

// onLoop runs fn where it may use loop. At the start, that is right here.
func (s *server) onLoop(loop *reactor.Loop, fn func()) {
	if s.options == nil {
		fn()
		return
	}
	_ = loop.Post(fn) // It fails only if the server has ended.
}

func (w worker) apply(o *options, httpsPort int, log *accessLog) {
	cfg := w.service.apply(o, httpsPort)
	o.configure(&cfg)
	if log != nil {
		cfg.OnDone = log.Record
	}
	w.http.SetConfig(&cfg)
}
