// screenshot.js TRACE OUT: the slowest request, with its critical path.
import { launch, newPage, serve, settle } from "./browser.js";

const [browser, server] = await Promise.all([launch(), serve(process.argv[2], "--slowest")]);
const page = await newPage(browser, {
  viewport: { width: 1400, height: 700 },
  deviceScaleFactor: 1.5,
});
await page.goto(server.url);
await settle(page);
await page.screenshot({ path: process.argv[3] });
await Promise.all([browser.close(), server.stop()]);
