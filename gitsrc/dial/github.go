package dial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"unwind/engine/model"
)

type appToken struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires_at"`
}

// installationToken trades a GitHub App's key for a token, and keeps that until
// shortly before it expires.
func (d *Dialer) installationToken(ctx context.Context, target Target) (string, error) {
	c := target.Credential
	repo := strings.TrimSuffix(strings.Trim(target.URL.Path, "/"), ".git")
	owner, _, _ := strings.Cut(repo, "/")
	key := Digest(c.GitHubAPI, c.GitHubAppID, c.GitHubInstallationID, c.GitHubAppKey, owner)
	d.mu.Lock()
	token := d.tokens[key]
	d.mu.Unlock()
	if time.Until(token.Expires) > 5*time.Minute {
		return token.Token, nil
	}

	client, api, err := d.appClient(target)
	if err != nil {
		return "", err
	}
	installation := struct{ ID int64 }{c.GitHubInstallationID}
	if installation.ID == 0 {
		if err := callAPI(ctx, client, http.MethodGet, api+"/repos/"+repo+"/installation", &installation); err != nil {
			return "", err
		}
	}
	endpoint := fmt.Sprintf("%s/app/installations/%d/access_tokens", api, installation.ID)
	if err := callAPI(ctx, client, http.MethodPost, endpoint, &token); err != nil {
		return "", err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tokens[key] = token
	return token.Token, nil
}

// appClient gives a client that speaks as the App itself, and the API's base URL.
func (d *Dialer) appClient(target Target) (*http.Client, string, error) {
	c := target.Credential
	key, err := jwt.ParseRSAPrivateKeyFromPEM(c.GitHubAppKey)
	if err != nil {
		return nil, "", errors.New("its key is not a PEM RSA key")
	}
	// GitHub allows ten minutes, and advises backdating against clock drift.
	proof, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    strconv.FormatInt(c.GitHubAppID, 10),
		IssuedAt:  jwt.NewNumericDate(time.Now().Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(8 * time.Minute)),
	}).SignedString(key)
	if err != nil {
		return nil, "", err
	}
	base := strings.TrimRight(cmp.Or(c.GitHubAPI, "https://api.github.com"), "/")
	api, err := NewTarget(base, model.Credential{BearerToken: proof, CA: c.CA, Insecure: c.Insecure, Proxy: c.Proxy, NoProxy: c.NoProxy}, target.HostCAs)
	if err != nil {
		return nil, "", fmt.Errorf("its API address: %w", err)
	}
	return d.Client(api), base, nil
}

func callAPI(ctx context.Context, client *http.Client, method, endpoint string, reply any) error {
	req, err := http.NewRequestWithContext(ctx, method, endpoint, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/vnd.github+json")
	res, err := Send(client, req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if json.NewDecoder(io.LimitReader(res.Body, 1<<20)).Decode(reply) != nil {
		return errors.New("the API's answer is not the JSON expected")
	}
	return nil
}
