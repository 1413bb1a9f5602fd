package alert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"unwind/engine/config"
	"unwind/internal/show"
)

// webhook's URL is a credential, so no error may hold it.
type webhook config.Notify

// A redirect would turn the POST into a GET that seems to succeed.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// slowDown is a refusal with a Retry-After.
type slowDown struct {
	error
	wait time.Duration
}

func (w webhook) send(ctx context.Context, r record) error {
	target := w.URL
	if w.URLFile != "" {
		content, err := os.ReadFile(w.URLFile)
		if err != nil {
			return fmt.Errorf("notify.urlFile: %w", err)
		}
		target = strings.TrimSpace(string(content))
	}
	var payload any = r.Alert
	if w.Format == "slack" {
		payload = forSlack(r.Alert)
	}
	var body bytes.Buffer
	if err := show.JSONLine(&body, payload); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, &body)
	if err != nil {
		return errors.New("the webhook's URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "unwind")
	response, err := client.Do(request)
	if withURL := new(url.Error); errors.As(err, &withURL) {
		err = withURL.Err
	}
	if err != nil {
		return fmt.Errorf("the webhook did not answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("the webhook answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if seconds, bad := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); bad == nil {
		return &slowDown{err, time.Duration(seconds) * time.Second}
	}
	return err
}

type slackMessage struct {
	Text string `json:"text"`
	// Markup is off, so that nothing from Git becomes formatting or a link.
	Markup bool `json:"mrkdwn"`
}

// Slack reads <...> even without markup, and servers that copy its format act on a bare @name.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "＠")

func forSlack(a Alert) slackMessage {
	text := "unwind: " + show.Clip(a.Message, 2000)
	if a.Mode == string(config.Observe) {
		text += " (observing only)"
	}
	if a.Next != "" {
		text += "\nNext: " + show.Text(a.Next)
	}
	return slackMessage{Text: slackEscapes.Replace(text)}
}
