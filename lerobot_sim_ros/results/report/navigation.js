// Following a link and opening an episode's panel each add a browser history entry, so that Back undoes them.
const links = [...document.querySelectorAll("main a[href^='#']")];
let goingBack = false;

function reveal(target) {
  const section = target?.closest("details");
  if (section) section.open = true;
}

function follow(link) {
  const target = byId(link.hash.slice(1));
  reveal(target);
  if (panel.open) {
    // The link's target replaces the panel's history entry, so that Back returns to the episode's square.
    history.replaceState(null, "");
    panel.close();
    location.replace(link.hash);
  } else {
    history.replaceState({ link: links.indexOf(link) }, "");
    if (location.hash === link.hash) history.pushState(null, "");
    else location.hash = link.hash;
  }
  target.scrollIntoView();
  (target.querySelector("summary, video, a") || target).focus();
}

function openPanel(square) {
  history.replaceState({ square: square.id }, "");
  history.pushState({ panel: square.id }, "");
  show(square);
}

function closePanel(event) {
  event.preventDefault();
  if (!history.state?.panel || goingBack) return;
  goingBack = true;
  history.back();
}

function restore() {
  const state = history.state ?? {}, square = byId(state.panel);
  goingBack = false;
  if (square) {
    reveal(square);
    show(square);
    return;
  }
  panel.close();
  reveal(byId(location.hash.slice(1)));
  // Focus after the browser has restored the scroll position, which is wrong if a section has opened since.
  const origin = links[state.link] ?? byId(state.square);
  if (origin) setTimeout(() => origin.focus());
}

document.addEventListener("click", (event) => {
  const square = event.target.closest(".squares button"), link = event.target.closest("a[href^='#']");
  if (square) openPanel(square);
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    follow(link);
  }
  if (event.target === panel) closePanel(event); // The form fills the panel, so this click hit the backdrop.
});
for (const type of ["cancel", "submit"]) panel.addEventListener(type, closePanel);
// A browser may close the panel without a cancel event that the page can intercept.
panel.addEventListener("close", (event) => panel.open || closePanel(event));
addEventListener("popstate", restore);
restore();

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint.push(...document.querySelectorAll("details:not([open])"));
  for (const section of openedForPrint) section.open = true;
});
addEventListener("afterprint", () => {
  for (const section of openedForPrint) section.open = false;
  openedForPrint = [];
});
