// expect: true-sharing Post
// A `lock` is held across a short wait, so eight threads queue for it while the CPUs idle.
using System.Threading;

sealed class HeldAcrossWait {
    readonly object guard = new();
    long balance;

    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    void Post() {
        lock (guard) {
            Thread.Sleep(1);
            balance++;
        }
    }

    static void Main() {
        var ledger = new HeldAcrossWait();
        for (int i = 0; i < 8; i++)
            new Thread(() => { for (int round = 0; round < 100; round++) ledger.Post(); }).Start();
    }
}
