// Opens the data inside the page, or else the trace that the server has.
import { startTimeline } from "./app";
import { FileSource, readSharedFile } from "./data/file";
import { Server, get } from "./data/server";
import { el, messageOf } from "./dom";
import { startMemory } from "./memory/page";
import { Session } from "./session";
import type { Opening } from "./types";
import { tracked } from "./work";

async function start(): Promise<void> {
  const data = document.getElementById("data");
  if (data) {
    const file = await readSharedFile(data.textContent);
    startTimeline(new Session(new FileSource(file), file));
    return;
  }
  const opening = await get<Opening>("trace");
  if (opening.memory) startMemory(opening.trace, opening.memory);
  else startTimeline(new Session(new Server(opening.trace), opening));
}

tracked(start()).catch((error: unknown) => {
  document.body.append(el("p", "warning", `Cannot open the trace: ${messageOf(error)}`));
});
