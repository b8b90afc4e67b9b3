// Follows the run, says so when it cannot, and takes it up again when it returns.
import { byId, styleCharts } from "./dom.js";
import { dayAndClock } from "./format.js";
import { captionOf, makePicture } from "./picture.js";
import { showBanner, showStatus } from "./status.js";
import { makeTrends } from "./trends.js";

// In milliseconds. The server answers within 2 s even if it has nothing new.
const TIMEOUT = 6000;
const RETRY = 1000;

const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));

// Gives null if there is no answer.
async function ask(path) {
  try {
    const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

styleCharts();
const drawPicture = makePicture(byId("picture"));
const showTrends = makeTrends();
let last = null; // the latest status, and when it came
let lastEdition = "";
const hasEnded = () => last?.status.state === "ended";

async function refreshTrends() {
  const range = () => document.querySelector("#ranges :checked").value;
  const asked = range();
  const steps = await ask(`history/${asked}`);
  if (steps && asked === range()) showTrends(steps, last?.status.latency.budget ?? null);
}

function showSilence() {
  const since = last ? dayAndClock(last.time) : "the page was opened";
  if (hasEnded()) showBanner({ ...last.status.health, reason: `${last.status.health.reason} (${since})` });
  else showBanner({ level: "bad", state: "cannot be reached", reason: `no news from the run since ${since}` });
}

async function followStatus() {
  for (;;) {
    const reply = await ask(`status?seen=${lastEdition}`);
    const isNews = Boolean(reply?.content) && reply.edition !== lastEdition;
    lastEdition = reply?.edition ?? "";
    if (isNews) {
      last = { status: reply.content, time: Date.now() / 1000 };
      showStatus(last.status);
      if (!document.hidden && !hasEnded()) refreshTrends();
    }
    const silent = reply === null || (last !== null && Date.now() - 1000 * last.time > TIMEOUT);
    document.querySelector("main").classList.toggle("stale", silent);
    if (silent) showSilence();
    if (!isNews) await pause(RETRY);
  }
}

// The run copies frames only while someone asks for them.
async function followPicture() {
  for (let edition = ""; ; ) {
    const reply = document.hidden || hasEnded() ? null : await ask(`picture?seen=${edition}`);
    if (reply && reply.edition !== edition) {
      byId("caption").textContent = captionOf(reply.content);
      drawPicture(reply.content);
    }
    edition = reply?.edition ?? "";
    await pause(reply ? 100 : RETRY);
  }
}

// A page that has stopped must not go on looking well.
function showFault(error) {
  showBanner({ level: "bad", state: "this page has stopped", reason: `reload it (${error})` });
  throw error;
}

byId("ranges").addEventListener("change", refreshTrends);
followStatus().catch(showFault);
followPicture().catch((error) => {
  byId("caption").textContent = `the picture has stopped; reload the page (${error})`;
  throw error;
});
