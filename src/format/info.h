/* The keys of a trace's info: text about the whole trace. Numbers are decimal; all are optional. */
#ifndef NT_FORMAT_INFO_H
#define NT_FORMAT_INFO_H

#define NT_INFO_SOURCE "source" /* "record", or the imported format */
#define NT_INFO_HOST "host"
#define NT_INFO_BOOT "boot" /* the kernel's random boot id: tells apart hosts of one name */
#define NT_INFO_KERNEL "kernel"
#define NT_INFO_ARCHITECTURE "architecture"
#define NT_INFO_WALL_OFFSET_NS "wall_offset_ns" /* added to a time, gives ns since 1970 */
#define NT_INFO_EARLIER_WALL_OFFSETS "earlier_wall_offsets" /* see store/wall_clock.h */
#define NT_INFO_TICK_NS "tick_ns"             /* the period of the timer tick; reveals stalls */
#define NT_INFO_TIMER_COST_NS "timer_cost_ns" /* the least that a timer's interrupt takes */
#define NT_INFO_COMMAND "command"             /* the command that `record` launched */
#define NT_INFO_COMMAND_PID "command_pid"
#define NT_INFO_COMMAND_LINES "command_lines" /* "files" or "whole"; without it, whole unasked */
#define NT_INFO_RECORDER_PID "recorder_pid"
#define NT_INFO_OVERHEAD_PPM "overhead_ppm" /* estimated, in millionths of all CPU time */
#define NT_INFO_PARTIAL "partial"           /* what of its input an import left out or altered */
#define NT_INFO_MISSING "missing"           /* what the source could not tell, as a sentence */
#define NT_INFO_UNNAMED "unnamed"           /* what --inspect could not name, and what to do */
#define NT_INFO_ONLY_CPUS "only_cpus"       /* the list given to -C: other CPUs were not recorded */
#define NT_INFO_NO_MARKERS "no_markers"     /* why the recorder could not take markers */

/* A joined trace also has the keys of format/hosts.c. */
#define NT_INFO_EARLY_MESSAGES "early_messages" /* that seem to arrive before they were sent */

/* What fired a snapshot. Times are on the trace's clock. */
#define NT_INFO_TRIGGER "trigger" /* as the user wrote it */
#define NT_INFO_TRIGGER_TID "trigger_tid"
#define NT_INFO_TRIGGER_START_NS "trigger_start_ns"
#define NT_INFO_TRIGGER_END_NS "trigger_end_ns" /* when it fired, if the span never ended */
#define NT_INFO_REDUCED "reduced" /* what a budget left out of some of the snapshot, in words */
#define NT_INFO_TRIGGER_CPU "trigger_cpu"
#define NT_INFO_TRIGGER_DETAIL "trigger_detail"   /* what happened, as a sentence */
#define NT_INFO_TRIGGER_REQUEST "trigger_request" /* a request's id, if one fired it */

#endif
