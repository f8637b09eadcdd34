package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// redisVersion is the Redis whose replies these are. Clients decide by it what they may ask.
const redisVersion = "7.0.0"

// hello chooses the protocol. Most clients start with it.
func (c *client) hello(args [][]byte) error {
	resp3, name := c.resp3, c.name
	if len(args) > 0 {
		switch version, ok := parseInt(args[0]); {
		case !ok:
			return errProtocolSyntax
		case version != 2 && version != 3:
			return errNoProtocol
		default:
			resp3, args = version == 3, args[1:]
		}
	}
	var buf [maxKeyword]byte
	for len(args) > 0 {
		switch option := string(keyword(&buf, args[0])); {
		case option == "auth" && len(args) >= 3:
			if string(args[1]) != "default" { // the one user, who needs no password
				return errWrongUser
			}
			args = args[3:]
		case option == "setname" && len(args) >= 2:
			if err := checkName(args[1]); err != nil {
				return err
			}
			name, args = string(args[1]), args[2:]
		default:
			return replyError(fmt.Sprintf("ERR Syntax error in HELLO option '%s'", clip(args[0], maxQuoted)))
		}
	}
	c.resp3, c.name = resp3, name
	c.describeSession()
	return nil
}

func (c *client) describeSession() {
	version := int64(2)
	if c.resp3 {
		version = 3
	}
	c.sendMap(7)
	c.sendBulks("server", "redis", "version", redisVersion, "proto")
	c.sendInt(version)
	c.sendBulk("id")
	c.sendInt(c.id)
	c.sendBulks("mode", "standalone", "role", "master", "modules")
	c.sendArray(0)
}

func checkName(name []byte) error {
	switch {
	case len(name) > maxClientName:
		return errNameSize
	case slices.ContainsFunc(name, func(b byte) bool { return b < '!' || b > '~' }):
		return errNameSyntax
	}
	return nil
}

// clientCommand has the subcommands of CLIENT that libraries send as they connect.
func (c *client) clientCommand(args [][]byte) error {
	var buf [maxKeyword]byte
	switch name := string(keyword(&buf, args[0])); {
	case name == "id" && len(args) == 1:
		c.sendInt(c.id)
	case name == "getname" && len(args) == 1 && c.name == "":
		c.sendNull(nullBulk)
	case name == "getname" && len(args) == 1:
		c.sendBulk(c.name)
	case name == "setname" && len(args) == 2:
		if err := checkName(args[1]); err != nil {
			return err
		}
		c.name = string(args[1])
		c.send(okReply)
	case name == "setinfo" && len(args) == 3: // the library's name, which nothing here shows
		c.send(okReply)
	case slices.Contains([]string{"id", "getname", "setname", "setinfo"}, name):
		return errArity("client|" + name)
	default:
		return replyError(fmt.Sprintf("ERR unknown subcommand '%s'. Only CLIENT ID, GETNAME, SETNAME and SETINFO are supported.",
			clip(args[0], maxQuoted)))
	}
	return nil
}

// info reports the sections that are named, or all. ioredis waits for "loading:0" before its first command.
func (c *client) info(args [][]byte) error {
	wanted := map[string]bool{}
	for _, arg := range args {
		var buf [maxKeyword]byte
		wanted[string(keyword(&buf, arg))] = true
	}
	all := len(args) == 0 || wanted["all"] || wanted["default"] || wanted["everything"]
	var sections []string
	for _, section := range c.server.infoSections() {
		if title, _, _ := strings.Cut(section, " "); all || wanted[strings.ToLower(title)] {
			sections = append(sections, "# "+strings.Join(strings.Fields(section), crlf)+crlf)
		}
	}
	c.sendText(strings.Join(sections, crlf))
	return nil
}

// infoSections returns for each section its title and fields, with spaces between them.
func (s *server) infoSections() []string {
	stats, keyspace := s.loop.Stats(), "Keyspace"
	if keys := s.store.entries.len(); keys > 0 {
		keyspace += fmt.Sprintf(" db0:keys=%d,expires=%d,avg_ttl=0", keys, s.store.expiry.queue.Len())
	}
	return []string{
		fmt.Sprintf("Server redis_version:%s server_name:kv-server redis_mode:standalone process_id:%d uptime_in_seconds:%d",
			redisVersion, os.Getpid(), time.Since(s.store.started)/time.Second),
		fmt.Sprintf("Clients connected_clients:%d maxclients:%d", s.clients, s.limits.clients),
		fmt.Sprintf("Memory used_memory:%d maxmemory:%d maxmemory_policy:noeviction mem_clients_normal:%d",
			s.store.used, s.limits.data, stats.Held),
		"Persistence loading:0 aof_enabled:0",
		fmt.Sprintf("Stats total_connections_received:%d evicted_clients:%d pubsub_channels:%d", stats.Opened, stats.Shed, s.subscribers.len()),
		"Replication role:master connected_slaves:0",
		"Cluster cluster_enabled:0",
		keyspace,
	}
}
