// expect: false-sharing Session.sent Session.received
// One field is the superclass's. The twin pads by superclass, as the advice says.
public class InheritedField {
    // Keeps the fields off the header, which the interpreter reads for each null check.
    static class Base { int gap; long h0, h1, h2, h3, h4, h5, h6, h7, h8, h9, ha, hb, hc, hd, he, hf; }
    static class Connection extends Base { volatile int sent; }
    static class Session extends Connection { volatile int received; }
    static class Padding extends Connection { int rest; long p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, pa, pb, pc, pd, pe, pf; }
    static class Apart extends Padding { volatile int received; }

    static void send(Connection c) { for (int i = 0; i < 10_000; i++) c.sent++; }
    static void receive(Session s) { for (int i = 0; i < 10_000; i++) s.received++; }
    static void receive(Apart s) { for (int i = 0; i < 10_000; i++) s.received++; }

    public static void main(String[] args) throws Exception {
        Apart far = new Apart();
        // A line may end between the fields, but not in both of two neighbours.
        for (Session near : new Session[] { new Session(), new Session() })
            if (Workers.isFixed(args))
                Workers.race(() -> send(far), () -> receive(far));
            else
                Workers.race(() -> send(near), () -> receive(near));
    }
}
