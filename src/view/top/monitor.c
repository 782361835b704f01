#include "view/top/monitor.h"

#include "view/browser/draw.h"
#include "view/top/pages.h"

#include <signal.h>

enum {
    LOOK_PAUSE_MS = 100,
    MAX_DEPTH = 3, /* the overview, a finding, help */
};

struct monitor {
    struct monitor_setup setup;
    pthread_t thread;
    bool has_thread;
    atomic_bool must_stop;
    pthread_mutex_t lock;
    struct top_history latest; /* under the lock */

    struct screen screen;
    struct scene scene;
    struct page pages[MAX_DEPTH];
    size_t depth; /* the index of the one in front */
    size_t page_length;
    bool is_paused, is_done;
    char *message; /* in place of the hints, until the next key */
};

static struct interval *shown_interval(const struct monitor *monitor)
{
    const struct scene *scene = &monitor->scene;
    return scene->history.count ? scene->history.intervals[scene->shown] : NULL;
}

static void go_back(struct monitor *monitor)
{
    page_free(&monitor->pages[monitor->depth--]);
}

static void refill(struct monitor *monitor)
{
    for (size_t i = 0; shown_interval(monitor) && i <= monitor->depth; i++) {
        monitor->pages[i].width = monitor->screen.width;
        page_refill(&monitor->pages[i]);
    }
}

static size_t find_course(const struct courses *courses, const struct finding *finding)
{
    for (size_t i = 0; i < courses->list.count; i++)
        VEC_EACH(member, &courses->list.items[i].match.members)
            if (member->finding == finding)
                return i;
    return SIZE_MAX;
}

/* The selection follows its finding, except on the first row of the overview, which is for the largest. */
static void show(struct monitor *monitor, size_t index)
{
    struct scene *scene = &monitor->scene;
    struct page *overview = monitor->pages;
    bool is_open = monitor->depth && monitor->pages[1].type == &top_finding_page;
    const struct finding *followed =
        overview->selected < scene->courses.list.count && (is_open || overview->selected)
            ? scene->courses.list.items[overview->selected].nearest.finding
            : NULL;
    scene->shown = index;
    scene->subject.notes = &shown_interval(monitor)->notes;
    courses_free(&scene->courses);
    courses_make(&scene->courses, &scene->history, index);
    scene->chosen = find_course(&scene->courses, followed);
    if (scene->chosen != SIZE_MAX)
        overview->selected = scene->chosen;
    while (is_open && scene->chosen == SIZE_MAX && monitor->depth)
        go_back(monitor);
    refill(monitor);
}

/* False if there is nothing new. */
static bool catch_up(struct monitor *monitor)
{
    struct top_history *own = &monitor->scene.history;
    CLEANUP(history_free) struct top_history fresh = { 0 };
    pthread_mutex_lock(&monitor->lock);
    for (size_t i = 0; i < monitor->latest.count; i++)
        history_add(&fresh, monitor->latest.intervals[i]);
    pthread_mutex_unlock(&monitor->lock);
    if (!fresh.count || fresh.intervals[fresh.count - 1] == shown_interval(monitor))
        return false;
    struct top_history stale = *own;
    *own = fresh;
    fresh = stale;
    show(monitor, own->count - 1);
    return true;
}

static void draw(struct monitor *monitor)
{
    struct screen *screen = &monitor->screen;
    struct page *page = &monitor->pages[monitor->depth];
    struct interval *interval = shown_interval(monitor);
    screen_begin(screen);
    AUTO_FREE char *title =
        xasprintf(" c2c top  %s  %s%s ", monitor->setup.target,
                  interval ? interval_clock(interval, "%T").chars : "", monitor->is_paused ? "  PAUSED" : "");
    screen_put(screen, 0, 0, title, 0, INK_BAR);
    if (page->width != screen->width)
        refill(monitor);
    if (interval) {
        draw_corner(screen, text_width(title), &interval->notes, "");
        monitor->page_length = draw_page(page, screen, 1, screen->height - 1);
    } else {
        screen_put(screen, 1, 0, "Sampling the first interval...", 0, INK_PLAIN);
    }
    screen_put(screen, screen->height - 1, 0, monitor->message ?: page->type->hints, 0,
               monitor->message ? INK_STRONG : INK_FAINT);
    screen_show(screen);
}

static void open_page(struct monitor *monitor, const struct page_type *type)
{
    monitor->pages[++monitor->depth] = (struct page){ type, &monitor->scene.subject };
    refill(monitor);
}

static void open_finding(struct monitor *monitor)
{
    struct scene *scene = &monitor->scene;
    if (monitor->depth)
        return;
    scene->chosen = monitor->pages->selected;
    if (scene->chosen < scene->courses.list.count)
        open_page(monitor, &top_finding_page);
    else
        monitor->message = xstrdup("Select a finding first.");
}

static void step_in_time(struct monitor *monitor, bool later)
{
    const struct scene *scene = &monitor->scene;
    if (later && scene->shown + 1 == scene->history.count) {
        monitor->is_paused = false;
        return;
    }
    monitor->is_paused = true;
    show(monitor, later ? scene->shown + 1 : scene->shown - (scene->shown > 0));
}

/* An open finding that has gone is saved with the interval in which the screen shows it. */
static void save(struct monitor *monitor, bool as_page)
{
    const struct scene *scene = &monitor->scene;
    size_t index = monitor->pages[monitor->depth].type == &top_finding_page
                       ? scene->courses.list.items[scene->chosen].nearest.run
                       : scene->shown;
    monitor->message = monitor->setup.save(monitor->setup.context, scene->history.intervals[index], as_page);
}

static void press(struct monitor *monitor, int key)
{
    struct page *page = &monitor->pages[monitor->depth];
    if (key == PRESS_HANGUP || (key == 'q' && !monitor->depth))
        monitor->is_done = true;
    else if (!shown_interval(monitor))
        return;
    else if ((key == 'q' || key == PRESS_ESCAPE) && monitor->depth)
        go_back(monitor);
    else if (key == PRESS_ENTER)
        open_finding(monitor);
    else if (key == 'p' || key == ' ')
        monitor->is_paused = !monitor->is_paused;
    else if (key == PRESS_LEFT || key == PRESS_RIGHT)
        step_in_time(monitor, key == PRESS_RIGHT);
    else if (key == 's' || key == 'w')
        save(monitor, key == 'w');
    else if ((key == '?' || key == 'h') && page->type != &top_help_page)
        open_page(monitor, &top_help_page);
    else
        draw_move(page, key, monitor->page_length);
}

static void *keep_up(void *context)
{
    struct monitor *monitor = context;
    for (int key = PRESS_NOTHING; !monitor->is_done && !monitor->must_stop;) {
        if ((!monitor->is_paused && catch_up(monitor)) || key != PRESS_TIMEOUT)
            draw(monitor);
        key = screen_key_within(&monitor->screen, LOOK_PAUSE_MS);
        if (key == PRESS_TIMEOUT || key == PRESS_NOTHING)
            continue;
        free(monitor->message);
        monitor->message = NULL;
        press(monitor, key);
    }
    screen_close(&monitor->screen);
    if (monitor->is_done)
        monitor->setup.quit(monitor->setup.context);
    return NULL;
}

struct monitor *monitor_open(struct monitor_setup setup, struct error *error)
{
    struct monitor *monitor = xmalloc(sizeof *monitor);
    *monitor = (struct monitor){ setup, .lock = PTHREAD_MUTEX_INITIALIZER };
    monitor->pages[0] = (struct page){ &top_overview_page, &monitor->scene.subject };
    if (!screen_open(&monitor->screen, setup.colour, error)) {
        free(monitor);
        error_write_next_step(error, "check TERM, or add --format text");
        return NULL;
    }
    int failure = pthread_create(&monitor->thread, NULL, keep_up, monitor);
    if (failure) {
        screen_close(&monitor->screen);
        free(monitor);
        error_set(error, "cannot start a thread: %s", strerror(failure));
        return NULL;
    }
    monitor->has_thread = true;
    /* Curses draws in its handlers, so they must run on its thread. */
    sigset_t its_own;
    sigemptyset(&its_own);
    sigaddset(&its_own, SIGTSTP);
    sigaddset(&its_own, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &its_own, NULL);
    return monitor;
}

void monitor_add(struct monitor *monitor, struct interval *interval)
{
    pthread_mutex_lock(&monitor->lock);
    history_add(&monitor->latest, interval);
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_stop(struct monitor *monitor)
{
    if (!monitor || !monitor->has_thread)
        return;
    monitor->must_stop = true;
    pthread_join(monitor->thread, NULL);
    monitor->has_thread = false;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    monitor_stop(monitor);
    for (size_t i = 0; i <= monitor->depth; i++)
        page_free(&monitor->pages[i]);
    courses_free(&monitor->scene.courses);
    history_free(&monitor->scene.history);
    history_free(&monitor->latest);
    free(monitor->message);
    free(monitor);
}
