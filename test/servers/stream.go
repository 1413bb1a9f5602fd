package servers

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Listen runs handle for each connection to a loopback port, and gives its address.
func Listen(t testing.TB, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				handle(conn)
			})
			running.Go(func() {
				<-t.Context().Done()
				_ = conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

// pipe runs git with a connection as its input and output.
func pipe(conn io.ReadWriter, args ...string) {
	cmd := git(args...)
	cmd.Stdout = conn
	input, err := cmd.StdinPipe()
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(input, conn)
		_ = input.Close()
	}()
	_ = cmd.Run()
}

// GitDaemon serves the repository in dir over git://, and gives its URL.
func GitDaemon(t testing.TB, dir string) string {
	return "git://" + Listen(t, func(conn net.Conn) {
		pipe(conn, "daemon", "--inetd", "--export-all", "--log-destination=none", dir+"/.git")
	}) + dir + "/.git"
}

// SSH is a Git server that takes one key.
type SSH struct {
	URL string
	// Key is the client's private key; KnownHosts is the server's line.
	Key, KnownHosts []byte
}

// NewSSHKey gives a private key as PEM and as a signer.
func NewSSHKey(t testing.TB) ([]byte, ssh.Signer) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	block, marshalErr := ssh.MarshalPrivateKey(private, "")
	signer, err := ssh.NewSignerFromKey(private)
	if err := errors.Join(marshalErr, err); err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(block), signer
}

// GitSSH serves the repository in dir at RepoPath, for the user git.
func GitSSH(t testing.TB, dir string) SSH {
	key, client := NewSSHKey(t)
	_, host := NewSSHKey(t)
	config := &ssh.ServerConfig{PublicKeyCallback: func(meta ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if meta.User() != "git" || !bytes.Equal(offered.Marshal(), client.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(host)
	address := Listen(t, func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offer := range channels {
			if channel, requests, err := offer.Accept(); err == nil {
				serveUploadPack(channel, requests, dir)
			}
		}
	})
	return SSH{URL: "ssh://git@" + address + RepoPath, Key: key, KnownHosts: []byte(knownhosts.Line([]string{address}, host.PublicKey()) + "\n")}
}

func serveUploadPack(channel ssh.Channel, requests <-chan *ssh.Request, dir string) {
	defer channel.Close()
	request := <-requests
	if request == nil {
		return
	}
	ok := request.Type == "exec" && strings.HasSuffix(string(request.Payload), "git-upload-pack '"+RepoPath+"'")
	if request.Reply(ok, nil) == nil && ok {
		pipe(channel, "upload-pack", dir)
	}
}
