package gitsrc

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // the format of hashed known_hosts entries
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/net/proxy"

	"unwind/engine/model"
)

func connectSSH(ctx context.Context, u *url.URL, credential model.Credential, knownHosts []byte) (exchange, error) {
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "22"))
	config, err := sshConfig(address, credential, knownHosts)
	if err != nil {
		return nil, err
	}
	config.User = cmp.Or(u.User.Username(), credential.Username, "git")
	conn, err := dialSSH(ctx, address, credential)
	if err != nil {
		return nil, err
	}
	e := &streamExchange{hangUp: bind(ctx, conn)}
	if err := startUploadPack(e, conn, address, config, u.Path); err != nil {
		e.hangUp()
		return nil, err
	}
	return e, nil
}

func dialSSH(ctx context.Context, address string, credential model.Credential) (net.Conn, error) {
	direct := &net.Dialer{}
	through, err := url.Parse(credential.Proxy)
	if err != nil || !strings.HasPrefix(through.Scheme, "socks5") {
		return direct.DialContext(ctx, "tcp", address)
	}
	socks, err := proxy.FromURL(through, direct)
	if err != nil {
		return nil, errors.New("the proxy is not a valid socks5:// URL")
	}
	dialer := proxy.NewPerHost(socks, direct)
	dialer.AddFromString(credential.NoProxy)
	return dialer.DialContext(ctx, "tcp", address)
}

func startUploadPack(e *streamExchange, conn net.Conn, address string, config *ssh.ClientConfig, repo string) error {
	secured, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return err
	}
	session, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return err
	}
	if e.to, err = session.StdinPipe(); err != nil {
		return err
	}
	output, err := session.StdoutPipe()
	if err != nil {
		return err
	}
	e.from = bufio.NewReader(output)
	if strings.HasPrefix(repo, "/~") {
		repo = repo[1:]
	}
	// The server hands the command to a shell.
	if strings.HasPrefix(repo, "-") || strings.ContainsAny(repo, "'\\\n\x00") {
		return errors.New("the repository's path has characters that cannot be sent safely")
	}
	return session.Start(uploadPack + " '" + repo + "'")
}

func sshConfig(address string, credential model.Credential, knownHosts []byte) (*ssh.ClientConfig, error) {
	if len(credential.SSHKey) == 0 {
		return nil, errors.New("no SSH key is configured for this URL")
	}
	signer, err := ssh.ParsePrivateKey(credential.SSHKey)
	if err != nil {
		return nil, errors.New("the SSH key is not a private key without a passphrase")
	}
	config := &ssh.ClientConfig{Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}
	if credential.Insecure {
		config.HostKeyCallback = ssh.InsecureIgnoreHostKey() //nolint:gosec // the credential asks for it
		return config, nil
	}
	host := knownhosts.Normalize(address)
	keys := hostKeys(slices.Concat(credential.KnownHosts, []byte("\n"), knownHosts), host)
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s is not among the known hosts; add its key, as ssh-keyscan prints it", host)
	}
	// Unless told, a server may present a type of key that is not on record.
	for _, key := range keys {
		if key.Type() == ssh.KeyAlgoRSA {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, key.Type())
	}
	config.HostKeyCallback = func(_ string, _ net.Addr, presented ssh.PublicKey) error {
		if !containsKey(keys, presented) {
			return fmt.Errorf("the host key of %s (%s) is not the one in the known hosts", host, ssh.FingerprintSHA256(presented))
		}
		return nil
	}
	return config, nil
}

func containsKey(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return bytes.Equal(k.Marshal(), key.Marshal()) })
}

// hostKeys gives a host's unrevoked keys. The knownhosts package reads only
// files, and a poll must write none.
func hostKeys(knownHosts []byte, host string) []ssh.PublicKey {
	var keys, revoked []ssh.PublicKey
	for line := range bytes.Lines(knownHosts) {
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts(line)
		switch {
		case err != nil:
		case marker == "revoked":
			revoked = append(revoked, key)
		case marker == "" && namesHost(patterns, strings.ToLower(host)):
			keys = append(keys, key)
		}
	}
	return slices.DeleteFunc(keys, func(key ssh.PublicKey) bool { return containsKey(revoked, key) })
}

func namesHost(patterns []string, host string) (named bool) {
	for _, pattern := range patterns {
		if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
			encodedSalt, sum, _ := strings.Cut(hashed, "|")
			salt, _ := base64.StdEncoding.DecodeString(encodedSalt)
			mac := hmac.New(sha1.New, salt)
			mac.Write([]byte(host))
			named = named || base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
			continue
		}
		pattern, negated := strings.CutPrefix(strings.ToLower(pattern), "!")
		if match, _ := path.Match(strings.NewReplacer("[", `\[`, "]", `\]`).Replace(pattern), host); match {
			if negated {
				return false
			}
			named = true
		}
	}
	return named
}
