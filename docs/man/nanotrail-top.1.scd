nanotrail-top(1)

# NAME

nanotrail-top - watch what is on the critical path, live

# SYNOPSIS

*nanotrail top* [_OPTION_...]

# DESCRIPTION

Shows the summaries of *nanotrail-critical*(1) for the running machine. It joins
the recorder at the default control socket if there is one, and otherwise
records by itself, which needs root and writes no file.

A window is shown a quarter of its length after its end, and at most 100 ms
after, so that most waits across its end have been explained. Lost events are
counted on the first line.

# KEYS

*Up*, *Down*, *k*, *j*, *Page Up*, *Page Down*
	Choose a row.

*Enter*, *Right*
	Open the row's process: its time in each syscall, fault, interrupt and
	region, and its waits with who ended them, counted from this moment.

*Esc*, *Left*
	Go back.

*f*
	Count only paths that end in the row's process. Again, to stop.

*Tab*
	Show the next summary.

*Space*, *p*
	Freeze the display, or let it go on.

*q*
	Quit.

# OPTIONS

*-w*, *--window* _TIME_
	The length of a window, at least 1ms. The default is 1s.

*--pid* _LIST_, *--tid* _LIST_, *--comm* _NAME_
	Count only paths that end in these threads.

*-d*, *--duration* _TIME_, *-c*, *--count* _N_
	Stop after the window that reaches this time, or after _N_ windows.

*--control* _SOCKET_
	Join the recorder at this socket, or fail. *top* ends when that one does.

*--standalone*
	Record, even if there is a recorder to join.

*--buffer-size* _SIZE_
	Of each CPU's ring, when recording. The default is 8M.

*--plain*
	Print a line for each window. This is the default without a terminal.

*--json*
	Print a JSON object on a line for each window, as *critical* has them. It
	adds *wall_start_ns*, in nanoseconds since 1970, and *delay_ns*, from the
	window's end until it was printed.

*--csv*
	Print each window's rows as CSV.

*-n*, *--limit* _N_
	Rows in each summary but activity, in JSON and CSV. The default is all.

# EXAMPLES

```
sudo nanotrail top --comm postgres
sudo nanotrail top --json --window 200ms | jq -r '.straggler[0].name'
```

# SEE ALSO

*nanotrail*(1), *nanotrail-critical*(1), *nanotrail-ctl*(1)
