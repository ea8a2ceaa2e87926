// The reader's place in the details, to which Back and Forward return.

/** For each entry of the browser's history: how far the details were scrolled, and lists opened. */
const panelPlaces = new Map();
let panelEntry;

function notePanelPlace() {
  const panel = byId("panel");
  if (!panel.checkVisibility()) return;
  const lengths = [...panel.children].map((part) => part.childElementCount);
  panelPlaces.set(panelEntry, { top: panel.scrollTop, lengths });
}

function restorePanelPlace() {
  if (!remembered("entry")) remember({ entry: Math.random() });
  panelEntry = remembered("entry");
  const { top, lengths } = panelPlaces.get(panelEntry) ?? { top: 0, lengths: [] };
  [...byId("panel").children].forEach((part, at) => {
    const more = part.querySelector(":scope > .more");
    while (more?.isConnected && part.childElementCount < lengths[at]) more.click();
  });
  byId("panel").scrollTop = top;
}

for (const type of ["scroll", "click"]) byId("panel").addEventListener(type, notePanelPlace);
