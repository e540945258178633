// screenshot.js OUT: makes docs/images/timeline.png, from a made-up trace in the text form. Three
// web workers ask one database, whose fsync once waits behind a backup. Times are in microseconds.
import { writeFileSync } from "node:fs";
import { launch, nanotrail, newPage, serve, settle } from "./browser.js";

const END = 200_000;
const INCIDENT = 118_000;
const DATABASE = 812;
const BACKUP = 2407;
const JOURNAL = 233;
const lines = [];
const at = (us, cpu, event) => lines.push([Math.round(us * 1000), cpu, event]);
let seed = 7;
const about = (us) => us * (0.5 + (seed = (seed * 48271) % 2147483647) / 2147483647);

/** Each of these returns when it ends. */
function call(t, cpu, name, us, ...inside) {
  at(t, cpu, `syscall_enter name=${name}`);
  inside.forEach((event, i) => at(t + us / 2 + i / 10, cpu, event));
  at(t + us, cpu, `syscall_exit name=${name}`);
  return t + us;
}

function sleep(t, cpu, tid, name, state = "sleeping") {
  at(t, cpu, `syscall_enter name=${name}`);
  at(t + 3, cpu, `switch prev=${tid} state=${state} next=0`);
  return t + 3;
}

function resume(t, cpu, tid, name) {
  at(t + 5, cpu, `switch prev=0 next=${tid}`);
  at(t + 9, cpu, `syscall_exit name=${name}`);
  return t + 9;
}

function interrupt(t, cpu, name, ...inside) {
  at(t, cpu, `irq_enter name=${name}`);
  inside.forEach((event, i) => at(t + 2 + i / 10, cpu, event));
  at(t + 7, cpu, `irq_exit name=${name}`);
  return t + 7;
}

/** The journal's thread waits for the CPU that the backup has, and then for the disk. */
function commit(t) {
  at(t, 3, "syscall_enter name=fsync");
  at(t + 60, 3, `wakeup tid=${JOURNAL}`);
  at(t + 70, 3, `switch prev=${DATABASE} state=blocked next=0`);
  at(INCIDENT - 700, 4, `switch prev=0 next=${BACKUP}`);
  for (let u = INCIDENT - 690; u < t + 1100;) u = call(u + about(70), 4, "write", about(45));
  at((t += 1300), 4, `switch prev=${BACKUP} state=sleeping next=${JOURNAL}`);
  at(t + 250, 4, "block_issue request=1 device=nvme0n1 operation=write bytes=524288");
  at(t + 270, 4, `switch prev=${JOURNAL} state=io next=0`);
  t = interrupt(t + 2300, 4, "nvme0q1", "block_complete request=1", `wakeup tid=${JOURNAL}`);
  at(t + 4, 4, `switch prev=0 next=${JOURNAL}`);
  at(t + 90, 4, `wakeup tid=${DATABASE}`);
  at(t + 110, 4, `switch prev=${JOURNAL} state=sleeping next=0`);
  return resume(t + 92, 3, DATABASE, "fsync");
}

const threads = [
  [DATABASE, "postgres"],
  [BACKUP, "backup"],
  [JOURNAL, "jbd2/nvme0n1", "kernel=1"],
];
for (let cpu = 0; cpu < 3; cpu++) threads.push([1501 + cpu, `worker-${cpu}`, "pid=1501"]);
for (const [tid, name, more = ""] of threads) {
  at(
    0,
    "-",
    `thread tid=${tid} ${more.startsWith("pid") ? "" : `pid=${tid}`} ${more} name=${name}`,
  );
  at(0, "-", `thread_state tid=${tid} state=sleeping`);
}
for (let cpu = 0; cpu < 5; cpu++) at(0, cpu, "running tid=0");
for (let i = 1; i <= 3; i++)
  at(0, "-", `socket socket=${i} port=443 peer_port=${50000 + i} accepted=1`);
at(INCIDENT - 705, 4, `wakeup tid=${BACKUP}`);

const free = [100, 200, 300];
for (let committed = false; Math.min(...free) < END;) {
  const cpu = free.indexOf(Math.min(...free));
  const [tid, socket] = [1501 + cpu, `socket=${cpu + 1}`];
  let t = free[cpu] + about(170 + 130 * Math.sin(free[cpu] / 9000));
  t = resume(
    interrupt(t, cpu, "eth0", `socket_arrive ${socket}`, `wakeup tid=${tid}`),
    cpu,
    tid,
    "epoll_wait",
  );
  t =
    call(t + about(10), cpu, "recvfrom", about(25), `socket_read ${socket} bytes=412`) + about(110);
  if (cpu === 1 && t > INCIDENT && !committed) {
    committed = true;
    t = call(t + 200, cpu, "sendto", 30, `wakeup tid=${DATABASE}`);
    sleep(t + 2, cpu, tid, "recvfrom");
    t = call(
      commit(resume(t, 3, DATABASE, "read") + 520) + 160,
      3,
      "sendto",
      30,
      `wakeup tid=${tid}`,
    );
    sleep(t + 20, 3, DATABASE, "read");
    t = resume(t, cpu, tid, "recvfrom") + 260;
  }
  t = call(t, cpu, "pread64", about(40)) + about(120);
  t = call(t, cpu, "sendto", about(60), `socket_write ${socket} bytes=2048`);
  free[cpu] = sleep(t + about(15), cpu, tid, "epoll_wait");
}

const events = lines.sort((a, b) => a[0] - b[0]).map((line) => line.join(" "));
writeFileSync("example.txt", ["# nanotrail text 1", ...events, ""].join("\n"));
nanotrail("import", "example.txt", "-o", "example.ntr");
const [browser, server] = await Promise.all([launch(), serve("example.ntr", "--slowest")]);
const page = await newPage(browser, {
  viewport: { width: 1400, height: 700 },
  deviceScaleFactor: 1.5,
});
await page.goto(server.url);
await settle(page);
await page.screenshot({ path: process.argv[2] });
await Promise.all([browser.close(), server.stop()]);
