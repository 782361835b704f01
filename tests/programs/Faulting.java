// Each fork write-protects its pages, so page faults sample a compiled store with its address and without
// registers, as hardware would.
public class Faulting {
    static class Target { volatile long count; }

    static void bump(Target target) { for (int i = 0; i < 20_000; i++) target.count++; }

    public static void main(String[] args) throws Exception {
        System.setProperty("jdk.lang.Process.launchMechanism", "FORK");
        Target target = new Target();
        System.gc();
        for (int i = 0; i < 200; i++) {
            new ProcessBuilder("true").start().waitFor();
            bump(target);
        }
        Thread.sleep(300);
    }
}
