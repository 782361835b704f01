"""A patch is harmless, or it is not written. The samples are generated; the programs are real, and are run."""

import pytest

from support.edited import BUMPS, GLOBAL, HEADERS, STATS, Program, in_c, in_cpp, in_go

SHOW = 'printf("%ld %ld\\n", {0}a, {0}b);'
SHOW_P = SHOW.format("p->")
OPENMP = dict(flags=("-fopenmp",), data="a", offsets=tuple(range(0, 64, 8)), code=("a[i]",) * 2)
COUNTS = dict(data="counts", code=("main",) * 2)


def loop(code):
    return Program({"m.c": "#include <omp.h>\n#include <stdio.h>\nlong a[8192] __attribute__((aligned(64))) = { 1 };\n"
                    + code + "\n"}, **OPENMP)


def counts(code):
    return Program({"m.c": HEADERS + "static _Alignas(64) long counts[2];\n" + code + "\n"}, **COUNTS)


def slots(head, code):
    return Program({"m.rs": f"""use std::sync::atomic::{{AtomicU64, Ordering::Relaxed}};
{head}
pub struct Slot {{ n: AtomicU64 }}
#[repr(align(64))]
pub struct Board([Slot; 2]);
#[no_mangle]
pub static BOARD: Board = Board([Slot {{ n: AtomicU64::new(1) }}, Slot {{ n: AtomicU64::new(1) }}]);
#[no_mangle]
#[inline(never)]
pub fn bump(i: usize) {{ BOARD.0[i % 2].n.fetch_add(1, Relaxed); }}
{code}
"""}, compiler="rustc", data="BOARD", code=("bump",) * 2)


def with_twins(code):
    """`task` points to the type, and `view` to a struct that looks like it."""
    return in_c("""struct pair { long a, b; };
        struct task { int id; struct stats *own; };
        struct view { int id; struct pair *own; };
        """ + code)


SHOW_OWN = SHOW.format("p->own->")

# Each would crash, misalign, print something else or stop building. The reason must name the marked line.
HAZARDS = {
    "encoding/binary": in_go("""func main() {
        bump()
        var b bytes.Buffer
        binary.Write(&b, binary.LittleEndian, &g) /*@*/
        fmt.Println(b.Len()) }""", "bytes encoding/binary"),
    "Go's conversion": in_go("""type Snapshot struct { A int64; B int64 }
        func main() { bump()
        s := Snapshot(g) /*@*/
        fmt.Println(s.A, s.B) }"""),
    "loops with nowait": loop("""int main(void) { long bad = 0;
        #pragma omp parallel num_threads(2) reduction(+ : bad)
        for (int r = 1; r <= 50; r++) {
        #pragma omp for schedule(static, 1) nowait /*@*/
            for (int i = 0; i < 8192; i++) a[i]++;
        #pragma omp for schedule(static, 1)
            for (int i = 1; i < 8192; i++) bad += a[i] != r;
        }
        printf("%ld\\n", bad); }"""),
    "its own operator new": in_cpp("int main() { stats *p = new stats(); " + SHOW_P + " }",
                                   stats="""struct stats { /*@*/
        long a;
        long b;
        static void *operator new(size_t n) { return calloc(1, n); }
        static void operator delete(void *p) { free(p); }\n};\n"""),
    "an element's address in brackets": counts("""
        static long sum(const long *v, int n) { long s = 0; while (n--) s += *v++; return s; } /*@*/
        int main(int n, char **v) { counts[n]++; printf("%ld\\n", sum(&(counts[0]), 2)); return !v; }"""),
    "a pool": in_c("""static long arena[64]; static size_t used;
        static void *get(size_t n) { void *p = (char *)arena + used; used += n; return p; }
        int main(void) { get(8); struct stats *p = get(sizeof *p); *p = g; """ + SHOW_P + "} /*@*/"),
    "a cast in Rust": slots("", """fn main() { bump(0);
        let v = unsafe { std::slice::from_raw_parts(BOARD.0.as_ptr() as *const u64, 2) }; /*@*/
        println!("{:?}", v); }"""),
    "repr(C)": slots("#[repr(C)] /*@*/", 'fn main() { bump(0); println!("{:?}", BOARD.0[0].n); }'),
    "a mapped file": in_c("""int main(void) { int fd = fileno(tmpfile()); if (ftruncate(fd, 4096)) abort();
        void *map = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0); /*@*/
        struct stats *out = map; *out = g;
        long v[2]; if (pread(fd, v, 16, 0) != 16) abort(); printf("%ld %ld\\n", v[0], v[1]); }"""),
    "a union": in_c("""int main(void) { union { struct stats s; long v[2]; } u = { g }; /*@*/
        printf("%ld %ld\\n", u.v[0], u.v[1]); }"""),
    "a wrapper of write": in_c("""static long write_all(int fd, const void *p, size_t n) { return write(fd, p, n); }
        int main(void) { printf("%ld\\n", write_all(fileno(tmpfile()), &g, sizeof g)); } /*@*/"""),
    "a function without debug information": Program({
        "m.c": HEADERS + STATS + BUMPS + GLOBAL + """struct stats *copy(const struct stats *from);
            int main(void) { struct stats *p = copy(&g); """ + SHOW_P + "} /*@*/\n",
        "lib.c": HEADERS + STATS + "void *copy(struct stats *from) { return memcpy(malloc(16), from, 16); }"},
        bare=("lib.c",)),

    "a field's neighbour": in_c("""static long second(const long *v) { return v[1]; } /*@*/
        int main(void) { printf("%ld\\n", second(&g.a)); }"""),
    "memset from a field": in_c("int main(void) { memset(&g.a, 0, 2 * sizeof(long)); " + SHOW.format("g.") + "} /*@*/"),
    "a macro that casts": in_c("""#define WORD(x, i) (((long *)&(x))[i]) /*@*/
        int main(void) { printf("%ld\\n", WORD(g, 1)); }"""),
    "a macro that takes a field's address": in_c("""#define AFTER(x) ((&(x))[1]) /*@*/
        int main(void) { printf("%ld\\n", AFTER(g.a)); }"""),
    "a macro that uses a local": in_c("""#define DUMP() printf("%ld\\n", ((long *)p)[1]) /*@*/
        int main(void) { struct stats *p = &g; DUMP(); }"""),
    "a macro that pastes its name": in_c("""#define RAW(x) ((long *)&x##ll)[1] /*@*/
        struct stats all = { 5, 6 };
        int main(void) { printf("%ld\\n", RAW(a)); }"""),
    "an address as a number": in_c("""static long peek(uintptr_t at) { return *(long *)(at + 8); } /*@*/
        int main(void) { printf("%ld\\n", peek((uintptr_t)&g)); }"""),
    "a void * in a list": in_c("""struct job { int id; void *data; };
        int main(void) { struct job j = { 1, &g };
        long *v = j.data; /*@*/
        printf("%ld\\n", v[1]); }"""),
    "a library's struct": in_c("""#include <sys/uio.h>
        int main(void) { struct iovec v = { &g, 16 }; /*@*/
        long w[2]; int fd[2]; if (pipe(fd) || writev(fd[1], &v, 1) < 0 || read(fd[0], w, 16) < 0) abort();
        printf("%ld\\n", w[1]); }"""),
    "a thread that gets other memory": in_c("""static long raw[2] = { 7, 8 };
        static void *show(void *arg) { struct stats *p = arg; """ + SHOW_P + """ return 0; }
        int main(void) { pthread_t t; pthread_create(&t, 0, show, raw); return pthread_join(t, 0); } /*@*/"""),
    "a callback through a pointer": in_c("""static void show(void *arg) { long *v = arg; printf("%ld\\n", v[1]); }
        static void (*hook)(void *) = show;
        int main(void) { hook(&g); } /*@*/"""),
    "variable arguments": in_c("""#include <stdarg.h>
        static long pick(int n, ...) { va_list l; va_start(l, n); long *v = va_arg(l, long *); va_end(l); return v[n]; }
        int main(void) { printf("%ld\\n", pick(1, &g)); } /*@*/"""),
    "a pointer that is copied as bytes": in_c("""int main(void) { struct stats *p = &g; long *v;
        memcpy(&v, &p, sizeof p); /*@*/
        printf("%ld\\n", v[1]); }"""),
    "a union of pointers": in_c("""int main(void) { union { struct stats *s; long *v; } u; /*@*/
        u.s = &g; printf("%ld\\n", u.v[1]); }"""),
    "a cast from a struct that points to it": with_twins("""int main(void) { struct task task = { 1, &g };
        struct view *p = (struct view *)&task; /*@*/
        """ + SHOW_OWN + "}"),
    "a cast to a struct that points to it": with_twins("""int main(void) { struct pair two = { 7, 8 };
        struct view view = { 1, &two };
        struct task *p = (struct task *)&view; /*@*/
        """ + SHOW_OWN + "}"),
    "a thread that takes a task for another struct": with_twins("""
        static void *show(void *arg) { struct view *p = arg; """ + SHOW_OWN + """ return 0; } /*@*/
        int main(void) { struct task task = { 1, &g };
        pthread_t t; pthread_create(&t, 0, show, &task); return pthread_join(t, 0); }"""),
    "a cast two pointers away": with_twins("""struct tasks { struct task *first; };
        struct views { struct view *first; };
        int main(void) { struct task task = { 1, &g }; struct tasks all = { &task };
        struct view *p = ((struct views *)&all)->first; /*@*/
        """ + SHOW_OWN + "}"),
    "a union with a struct that points to it": with_twins("""int main(void) {
        union { struct task task; struct view view; } u = { { 1, &g } }; /*@*/
        struct view *p = &u.view; """ + SHOW_OWN + "}"),
    "a copy of a struct that points to it": with_twins("""int main(void) { struct task task = { 1, &g };
        struct view view, *p = &view;
        memcpy(p, &task, sizeof task); /*@*/
        """ + SHOW_OWN + "}"),
    "a size that is printed": in_c("""typedef struct { int n; struct stats s[2]; } table;
        int main(void) { size_t n = sizeof(table);
        printf("%zu\\n", n); } /*@*/"""),
    "a count of words": in_c("""int main(void) { printf("%zu\\n", sizeof g / sizeof(long)); } /*@*/"""),
    "a name for its bytes": in_c("""extern long words[2] __attribute__((alias("g"))); /*@*/
        int main(void) { printf("%ld\\n", words[1]); }"""),
    "a pragma that packs it": in_c(
        "int main(void) { " + SHOW.format("g.") + "}",
        stats='_Pragma("pack(push, 8)")\n' + STATS.replace("{", "{ /*@*/") + '_Pragma("pack(pop)")\n'),
    "a template that casts": in_cpp("""template <class T> long word(const T &x) {
        return reinterpret_cast<const long *>(&x)[1]; } /*@*/
        int main() { printf("%ld\\n", word(g)); }"""),
    "a generic lambda": in_cpp("""int main() { std::vector<stats> all(2, g);
        std::for_each(all.begin(), all.end(), [](auto &s) { printf("%ld\\n", ((long *)&s)[1]); }); } /*@*/""",
                               headers="vector algorithm"),
    "a base that looks past itself": in_cpp("int main() { printf(\"%ld\\n\", g.word(1)); }", stats="""
        struct raw { long word(int i) const { return reinterpret_cast<const long *>(this)[i]; } }; /*@*/
        struct stats : raw {\n long a;\n long b;\n stats(long x, long y) : a(x), b(y) {}\n};\n"""),
    "a constructor that takes void *": in_cpp("""struct view { const long *v;
        view(const void *p) : v(static_cast<const long *>(p)) {} };
        int main() { std::vector<view> all; all.emplace_back(&g); /*@*/
        printf("%ld\\n", all[0].v[1]); }""", headers="vector"),
    "a reference to a field": in_cpp("""int main() { long &first = g.a;
        printf("%ld\\n", (&first)[1]); } /*@*/"""),
    "placement new": in_cpp("""int main() { alignas(8) static char room[16];
        stats *p = new (room) stats(g); """ + SHOW_P + "} /*@*/", headers="new"),
    "a sum of doubles": loop("""int main(void) { double sum = 0;
        #pragma omp parallel for schedule(static, 1) num_threads(2) reduction(+ : sum) /*@*/
        for (int i = 0; i < 8192; i++) sum += 1.0 / (double)(++a[i] + i);
        printf("%.17g\\n", sum); }"""),
    "Go's %v": in_go("""func main() { bump()
        copied := g
        fmt.Printf("%v\\n", copied) } /*@*/"""),
    "Go's interface through a function": in_go("""func pick() *Stats { return &g }
        func main() { bump()
        var all []interface{}
        all = append(all, pick()) /*@*/
        fmt.Println(all...) }"""),
}


@pytest.mark.parametrize("name", HAZARDS)
def test_a_use_that_is_not_known_to_be_safe_is_named(name):
    HAZARDS[name].assert_left_out()


ON_HEAP = "int main(void) { struct stats *p = malloc(sizeof *p); *p = g; bump_b(p); " + SHOW_P + " free(p); }"
WITH_NEW = "int main() { for (int i = 0; i < 4; i++) { stats *p = new stats(g); bump_b(p); " + SHOW_P + " } }"
PADDING, ALIGNAS, ATTRIBUTE = "long : 64", "alignas(64)", "__attribute__((aligned(64)));"

# The patch is written, with this edit.
EVERYDAY = {
    "malloc": (in_c(ON_HEAP, data=None), "aligned_alloc(64"),
    "malloc in C99": (in_c(ON_HEAP, data=None, flags=("-std=c99", "-pedantic")), PADDING),
    "malloc under clang": (in_c(ON_HEAP, data=None, compiler="clang", flags=("-std=c99",)), PADDING),
    "new in C++14": (in_cpp(WITH_NEW, data=None, compiler="clang++", flags=("-std=c++14",)), PADDING),
    "new in C++17": (in_cpp(WITH_NEW, data=None), ALIGNAS),
    "C++98": (in_cpp("int main() { " + SHOW.format("g.") + " }", flags=("-std=gnu++98",)), ATTRIBUTE),
    "a size by hand": (in_c("""static struct stats *history(int n) { size_t bytes = n * 16; return malloc(bytes); }
        int main(void) { struct stats *h = history(4), *p = h + 3;
        for (int i = 0; i < 4; i++) { h[i] = g; } """ + SHOW_P + "}"),
                       "(size_t)8 * bytes"),
    "a file without debug information": (Program({
        "m.c": HEADERS + '#include "stats.h"\n' + BUMPS + GLOBAL +
        "int main(void) { struct stats *p = copy(&g); " + SHOW_P + "}\n",
        "stats.h": STATS + "struct stats *copy(const struct stats *from);\n",
        "lib.c": HEADERS + '#include "stats.h"\n'
        "struct stats *copy(const struct stats *from)"
        "{ struct stats *p = malloc(sizeof *p); *p = *from; return p; }\n"},
        bare=("lib.c",)), PADDING),
    "calloc, realloc and qsort": (in_c("""static int by_b(const void *x, const void *y) {
        const struct stats *l = x, *r = y; return (int)(l->b - r->b); }
        int main(void) { struct stats *p = calloc(2, sizeof *p); p = realloc(p, 3 * sizeof(struct stats));
        p[2] = (struct stats){ 1, -5 }; memcpy(p, &g, sizeof g);
        qsort(p, 3, sizeof *p, by_b); """ + SHOW_P + "}"), PADDING),
    "a smaller alignment": (
        in_c("int main(void) { _Alignas(16) struct stats s = g; " + SHOW.format("s.") + "}"), PADDING),
    "declarators in a row": (
        in_c(ON_HEAP.replace("malloc(", "calloc(1, "), stats="struct stats { long a, b; };\n"), PADDING),
    "threads, macros and lists": (in_c("""#define COUNT(all) (sizeof(all) / sizeof((all)[0]))
        #define TOTAL(s) ((s)->a + (s)->b)
        struct task { int id; struct stats *own; struct task *next; };
        static struct stats all[2];
        static void *work(void *arg) { struct stats *s = (struct stats *)arg;
            __atomic_fetch_add(&s->b, 1, 0); return NULL; }
        int main(void) { size_t bytes = sizeof all; memset(all, 0, bytes);
            for (size_t i = 0; i < COUNT(all); i++) { pthread_t t; struct task task = { 1, i ? &all[i] : all, NULL };
                pthread_create(&t, NULL, work, task.own); pthread_join(t, NULL); }
            for (struct stats *p = all; p < all + 2; p++)
                printf("%ld %d\\n", TOTAL(p), (int)(p - all)); }"""), ALIGNAS),
    "a task that goes through a void *": (with_twins("""
        static void *work(void *arg) { struct task *task = arg; bump_b(task->own); return NULL; }
        static void *show(void *arg) { struct task *p = (struct task *)arg; """ + SHOW_OWN + """ return arg; }
        int main(void) { pthread_t t; struct task one = { 1, &g }, *more = calloc(2, sizeof *more);
            memcpy(&more[1], &one, sizeof one); printf("%zu\\n", sizeof one);
            pthread_create(&t, NULL, work, &one); pthread_join(t, NULL);
            pthread_create(&t, NULL, show, (void *)(more + 1)); pthread_join(t, NULL); free(more); }"""), ALIGNAS),
    "containers and lambdas": (in_cpp("""class Owner { friend struct stats; struct later;
            std::unique_ptr<stats> one; std::vector<stats> many; stats *seen;
          public: explicit Owner(stats *p) : one(std::make_unique<stats>()), many(2), seen(p) {}
            stats &at(size_t i) { return i < many.size() ? many[i] : *one; }
            long total() const { long n = seen->b; for (const auto &s : many) n += s.b; return n; } };
        template <class T> void twice(T &x) { bump_b(&x); bump_b(&x); }
        int main() { Owner owner(&g); std::thread t([&owner, p = &g] { bump_b(p); twice(owner.at(1)); }); t.join();
            std::thread u(bump_b, &g); u.join(); auto [a, b] = g; printf("%ld %ld %ld\\n", owner.total(), a, b); }""",
                                      headers="memory thread vector"), ALIGNAS),
    "an export macro": (
        Program({"m.cc": HEADERS + """#define API __attribute__((visibility("default")))
        class API Slot { public:\n long n = 1; };
        Slot counts[2] __attribute__((aligned(64)));
        int main() { printf("%ld\\n", counts[1].n); }\n"""}, compiler="g++", **COUNTS),
        "class __attribute__((aligned(64))) API"),
    "an array of numbers": (counts("""static void add(long *to) { *to += 2; }
        int main(int n, char **v) { add(&counts[n]);
        printf("%ld\\n", counts[0] + counts[1]); return !v; }"""), "counts[n].value"),
    "a parallel loop": (loop("""int main(void) { long sum = 0;
        #pragma omp parallel for schedule(static, 1) num_threads(2) reduction(+ : sum)
        for (int i = 0; i < 8192; i++) sum += a[i] += i;
        printf("%ld\\n", sum); }"""), "schedule(static) "),
    "safe Rust": (slots("", 'fn main() { bump(1); println!("{:?} {}", BOARD.0[1].n, std::mem::size_of::<u32>()); }'),
                  "#[repr(align(64))]"),
    "plain Go": (in_go("""type Server struct {
            name  string
            stats *Stats
        }

        func (s *Stats) total() int64 { return s.A + s.B }
        func reset(all []Stats, like *Stats) {
            for i := range all {
                all[i] = Stats{A: like.B}
            }
        }
        func main() {
            bump()
            server := &Server{name: "x", stats: &g}
            all := make([]Stats, 2)
            reset(all, server.stats)
            for _, one := range append(all, g) {
                fmt.Println(one.total(), len(all), server.name)
            }
        }"""), "[64]byte"),
}


@pytest.mark.parametrize("name", EVERYDAY)
def test_everyday_code_gets_a_patch_and_prints_the_same(name):
    program, edit = EVERYDAY[name]
    added = [line for line in program.assert_patched_harmlessly().splitlines() if line.startswith("+")]
    assert any(edit in line for line in added), added
