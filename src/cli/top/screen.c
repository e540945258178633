/* What the screen remembers, and what each key does to that. */
#include "cli/top/screen.h"

#include "base/clock.h"
#include "base/error.h"

#include <curses.h>
#include <locale.h>
#include <string.h>

#define VISIBLE_SHARE 0.0005
#define PROCESS_REDRAW_NS (250 * NT_MILLISECOND)
#define ESCAPE 27

bool nt_top_screen_open(struct nt_top_screen *screen, struct nt_top_source *source,
                        struct nt_error *error)
{
    screen->source = source;
    screen->given_filter = source->stream.filter;
    screen->summary = NT_CRITICAL_STRAGGLER;
    screen->counted_at_ns = nt_monotonic_ns();
    screen->stale = true;
    screen->watch = nt_process_watch_new(source->stream.model, error);
    if (!screen->watch)
        return false;
    (void)setlocale(LC_CTYPE, "");
    screen->terminal = newterm(NULL, stdout, stdin);
    if (!screen->terminal)
        return nt_fail(error, NT_ERROR_UNSUPPORTED,
                       "this terminal's type is unknown; set TERM, or use --plain or --json");
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(20);
    curs_set(0);
    nt_top_use_colours();
    return true;
}

void nt_top_screen_close(struct nt_top_screen *screen)
{
    if (!screen->terminal)
        return;
    endwin();
    delscreen(screen->terminal);
    screen->terminal = NULL;
}

void nt_top_screen_free(struct nt_top_screen *screen)
{
    nt_process_watch_free(screen->watch);
    for (size_t i = 0; i < NT_CRITICAL_SUMMARY_COUNT; i++)
        nt_array_free(&screen->rows[i]);
    nt_interner_free(&screen->strings);
}

static bool keep(struct nt_top_screen *screen, const char **text)
{
    return !*text ||
           (*text = nt_interner_text(&screen->strings, nt_intern(&screen->strings, *text)));
}

static bool copy_rows(struct nt_top_screen *screen, size_t summary,
                      const struct nt_critical_rows *rows)
{
    screen->rows[summary].count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        struct nt_critical_row row = rows->items[i];
        if (row.cp < VISIBLE_SHARE && row.cpu_share < VISIBLE_SHARE && row.handoffs < 0.5)
            continue;
        if (!keep(screen, &row.name) || !keep(screen, &row.doing) ||
            !nt_array_push(&screen->rows[summary], row))
            return false;
    }
    screen->window.summaries[summary] =
        (struct nt_critical_rows){screen->rows[summary].items, screen->rows[summary].count};
    return true;
}

static void note_leader(struct nt_top_screen *screen, const struct nt_critical_window *window)
{
    const struct nt_critical_rows *rows = &window->summaries[NT_CRITICAL_STRAGGLER];
    const char *name = rows->count ? rows->items[0].name : "(idle)";
    if (strcmp(name, screen->leaders[0].name) != 0) {
        memmove(screen->leaders + 1, screen->leaders,
                (NT_TOP_HISTORY - 1) * sizeof *screen->leaders);
        screen->leaders[0].windows = 0;
        (void)snprintf(screen->leaders[0].name, NT_COMM_SIZE, "%s", name);
    }
    screen->leaders[0].windows++;
}

static void place_cursor(struct nt_top_screen *screen)
{
    const struct nt_critical_rows *rows = &screen->window.summaries[screen->summary];
    for (size_t i = 0; screen->cursor_tid && i < rows->count; i++) {
        if (rows->items[i].tid == screen->cursor_tid)
            screen->cursor = i;
    }
    screen->cursor = NT_MIN(screen->cursor, rows->count ? rows->count - 1 : 0);
}

bool nt_top_screen_take(struct nt_top_screen *screen, const struct nt_critical_window *window,
                        struct nt_error *error)
{
    note_leader(screen, window);
    if (screen->paused)
        return true;
    screen->window = (struct nt_critical_window){.start_ns = window->start_ns,
                                                 .end_ns = window->end_ns,
                                                 .busy_ns = window->busy_ns,
                                                 .lost_events = window->lost_events,
                                                 .idle = window->idle};
    screen->window_count++;
    screen->stale = true;
    nt_interner_free(&screen->strings);
    screen->strings = (struct nt_interner){0};
    for (size_t i = 0; i < NT_CRITICAL_SUMMARY_COUNT; i++) {
        if (!copy_rows(screen, i, &window->summaries[i]))
            return nt_fail_memory(error);
    }
    place_cursor(screen);
    return true;
}

static const struct nt_critical_row *row_at_cursor(const struct nt_top_screen *screen)
{
    const struct nt_critical_rows *rows = &screen->window.summaries[screen->summary];
    return screen->cursor < rows->count ? &rows->items[screen->cursor] : NULL;
}

static void move_cursor(struct nt_top_screen *screen, int by)
{
    screen->cursor =
        by < 0 ? screen->cursor - NT_MIN(screen->cursor, (size_t)-by) : screen->cursor + (size_t)by;
    screen->cursor_tid = 0;
    place_cursor(screen);
    if (screen->summary == NT_CRITICAL_STRAGGLER && row_at_cursor(screen))
        screen->cursor_tid = row_at_cursor(screen)->tid;
}

static void name_process(const struct nt_top_screen *screen, uint32_t pid, char *name)
{
    const struct nt_thread *leader = nt_model_find_thread(screen->source->stream.model, pid);
    (void)snprintf(name, NT_COMM_SIZE, "%s", leader ? leader->comm : "(exited)");
}

static void open_process(struct nt_top_screen *screen, uint32_t pid)
{
    screen->opened_pid = pid;
    name_process(screen, pid, screen->opened_name);
    nt_process_watch_choose(screen->watch, pid);
}

static void focus_on(struct nt_top_screen *screen, uint32_t pid)
{
    struct nt_critical_stream *stream = &screen->source->stream;
    screen->focus_pid = pid;
    name_process(screen, pid, screen->focus_name);
    screen->focus = (struct nt_filter){.pids = &screen->focus_pid, .pid_count = 1};
    stream->filter = pid ? &screen->focus : screen->given_filter;
    if (stream->critical)
        nt_critical_choose(stream->critical, stream->filter);
}

static void press(struct nt_top_screen *screen, int key)
{
    const struct nt_critical_row *row = row_at_cursor(screen);
    uint32_t pid = screen->opened_pid ? screen->opened_pid : row ? row->pid : 0;
    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE) {
        move_cursor(screen, key == KEY_PPAGE ? -10 : -1);
    } else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE) {
        move_cursor(screen, key == KEY_NPAGE ? 10 : 1);
    } else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT) {
        open_process(screen, pid);
    } else if (key == ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE) {
        open_process(screen, 0);
    } else if (key == '\t' && !screen->opened_pid) {
        screen->summary = (screen->summary + 1) % NT_CRITICAL_SUMMARY_COUNT;
        screen->cursor = screen->cursor_tid = 0;
    } else if (key == 'f') {
        focus_on(screen, screen->focus_pid ? 0 : pid);
    } else if (key == ' ' || key == 'p') {
        screen->paused = !screen->paused;
    } else if (key == ('l' & 31)) {
        clearok(stdscr, TRUE);
    }
}

bool nt_top_screen_update(struct nt_top_screen *screen, bool *quit, struct nt_error *error)
{
    for (int key = 0; (key = getch()) != ERR; screen->stale = true) {
        *quit |= key == 'q';
        press(screen, key);
    }
    uint64_t now_ns = nt_monotonic_ns();
    if (now_ns - screen->counted_at_ns >= NT_SECOND / 2) {
        screen->events_per_second =
            (uint64_t)((double)(screen->source->events - screen->counted_events) * 1e9 /
                       (double)(now_ns - screen->counted_at_ns));
        screen->counted_events = screen->source->events;
        screen->counted_at_ns = now_ns;
    }
    if (!screen->stale && !(screen->opened_pid && !screen->paused &&
                            now_ns - screen->drawn_at_ns >= PROCESS_REDRAW_NS))
        return true;
    screen->stale = false;
    screen->drawn_at_ns = now_ns;
    struct nt_watch_view view;
    if (!screen->opened_pid)
        nt_top_draw_paths(screen);
    else if (nt_process_watch_look(screen->watch, &view, error))
        nt_top_draw_process(screen, &view);
    else
        return false;
    return true;
}
