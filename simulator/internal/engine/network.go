package engine

import (
	"time"

	"github.com/preadmit/preadmit/simulator/trace"
)

// Pipe delays messages and keeps their order, as one watch does.
type Pipe struct {
	name   string
	engine *Engine
	dice   Dice
	delay  *trace.Delay
	last   time.Duration
}

// NewPipe returns a pipe. Its name seeds its delays.
func (e *Engine) NewPipe(name string, delay *trace.Delay) *Pipe {
	return &Pipe{name: name, engine: e, dice: e.Dice(name), delay: delay}
}

// Send runs deliver after the delay, and after everything sent before.
func (p *Pipe) Send(deliver func()) { p.SendLate(0, deliver) }

// SendLate is Send with a further delay.
func (p *Pipe) SendLate(by time.Duration, deliver func()) {
	if intercept := p.engine.Intercept; intercept != nil && intercept(p.name, deliver) {
		return
	}
	p.engine.At(p.next(by), deliver)
}

// SendIgnored is Send for a message that its receiver would drop, and makes no event.
func (p *Pipe) SendIgnored() { p.engine.lastIgnored = max(p.engine.lastIgnored, p.next(0)) }

func (p *Pipe) next(extra time.Duration) time.Duration {
	p.last = max(p.last, p.engine.elapsed+extra+p.dice.Delay(p.delay))
	return p.last
}

// Client sends API writes through a token bucket, as client-go does. Writes in
// flight together can overtake each other.
type Client struct {
	// Through, if set, runs each write that is due. It may delay the write, or drop it.
	Through func(store func())

	engine   *Engine
	dice     Dice
	latency  *trace.Delay
	interval time.Duration
	burst    time.Duration
	// refilled is when the bucket will be full again.
	refilled time.Duration
}

// NewClient returns a client. A negative qps means no limit.
func (e *Engine) NewClient(name string, latency *trace.Delay, qps float32, burst int32) *Client {
	c := &Client{engine: e, dice: e.Dice(name), latency: latency}
	if qps > 0 {
		c.interval = time.Duration(float64(time.Second) / float64(qps))
		c.burst = c.interval * time.Duration(max(burst, 1))
	}
	return c
}

// Write runs store at the moment that the API server would.
func (c *Client) Write(store func()) {
	if c.Through != nil {
		direct := store
		store = func() { c.Through(direct) }
	}
	now := c.engine.elapsed
	c.refilled = max(c.refilled, now) + c.interval
	c.engine.At(max(now, c.refilled-c.burst)+c.dice.Delay(c.latency), store)
}

// WriteInTurn sends each write when the one before is stored, then calls done.
func (c *Client) WriteInTurn(writes []func(), done func()) {
	if len(writes) == 0 {
		done()
		return
	}
	c.Write(func() {
		writes[0]()
		c.WriteInTurn(writes[1:], done)
	})
}

// WriteTogether sends all writes at once, and calls done when all are stored.
func (c *Client) WriteTogether(writes []func(), done func()) {
	left := len(writes)
	if left == 0 {
		done()
	}
	for _, write := range writes {
		c.Write(func() {
			write()
			left--
			if left == 0 {
				done()
			}
		})
	}
}
