package show

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// Progress keeps one line of a terminal saying what a slow command is doing.
// Anywhere else it shows nothing. Logs are written through it, so that they do
// not land in the middle of that line.
type Progress struct {
	to      io.Writer
	mu      sync.Mutex
	text    string
	visible bool
	stop    chan struct{}
}

// NewProgress gives a Progress that is not yet started.
func NewProgress(w io.Writer) *Progress { return &Progress{to: w} }

// Start shows text, unless Stop comes within half a second.
func (p *Progress) Start(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = text
	if _, _, terminal := terminalSize(p.to); terminal && p.stop == nil {
		p.stop = make(chan struct{})
		go p.animate(p.stop)
	}
}

// Set changes the text.
func (p *Progress) Set(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = text
}

// Stop wipes the line.
func (p *Progress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		close(p.stop)
		p.stop = nil
	}
	p.wipe()
}

func (p *Progress) Write(record []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wipe()
	return p.to.Write(record)
}

func (p *Progress) wipe() {
	if p.visible {
		fmt.Fprint(p.to, "\r\x1b[K")
		p.visible = false
	}
}

func (p *Progress) animate(stop chan struct{}) {
	const spinner = `|/-\`
	started := time.Now()
	for frame, wait := 0, 500*time.Millisecond; ; frame, wait = frame+1, 120*time.Millisecond {
		select {
		case <-stop:
			return
		case <-time.After(wait):
		}
		width, _, _ := terminalSize(p.to)
		p.mu.Lock()
		if p.stop == stop {
			line := fmt.Sprintf("%c %s (%s)", spinner[frame%len(spinner)], Text(p.text), age(time.Since(started)))
			fmt.Fprint(p.to, "\r\x1b[K"+Clip(line, width-1))
			p.visible = true
		}
		p.mu.Unlock()
	}
}
