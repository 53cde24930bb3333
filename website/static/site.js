// What the site adds to every page of the theme.

{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // Only the browser knows the site's address, so it writes that into a notebook's install cell.
  // An address that the instructor has set stays.
  for (const link of all("a[data-wheel]")) {
    const wheel = new URL(link.dataset.wheel, location).href.replaceAll("$", "%24"); // IPython reads $
    link.download = link.getAttribute("href").split("/").at(-1);
    let prepared;
    const prepare = async () => {
      const response = await fetch(link.href);
      if (!response.ok) return;
      const notebook = (await response.text()).replace('install --quiet \\"..\\"', `install --quiet \\"${wheel}\\"`);
      link.href = URL.createObjectURL(new Blob([notebook], { type: "application/x-ipynb+json" }));
    };
    const start = () => (prepared ??= prepare().catch(console.error));
    link.onpointerenter = link.onfocus = start; // in time for "Save link as"
    link.onclick = (event) => {
      event.preventDefault();
      start().then(() => make("a", { href: link.href, download: link.download }).click());
    };
  }

  // Opening a Predict's answer opens the output that shows it.
  for (const answer of all("article section > details")) {
    answer.ontoggle = () => {
      for (let next = answer.nextElementSibling; next && !next.matches("details"); next = next.nextElementSibling) {
        for (const output of next.querySelectorAll("details.below-input")) output.open = answer.open;
      }
    };
  }

  // A picture opens over the page, large enough to read, and scrolls there.
  for (const figure of all("figure.picture")) {
    const image = figure.querySelector("img");
    const enlarge = () => {
      const dialog = make("dialog", { className: "enlarged", ariaLabel: image.alt, onclose: () => dialog.remove() });
      const scroller = make("div", { tabIndex: 0 });
      scroller.append(image.cloneNode());
      scroller.firstChild.style.minWidth = `${1.25 * image.naturalWidth}px`;
      dialog.append(make("button", { textContent: "Close", onclick: () => dialog.close() }), scroller);
      document.body.append(dialog);
      dialog.showModal();
    };
    image.onclick = enlarge;
    figure.querySelector("figcaption").prepend(make("button", { textContent: "Enlarge", onclick: enlarge }));
  }

  // An equation that is wider than the page says so, until its end is in view.
  const markOverflow = (math) => {
    const room = math.scrollWidth - math.clientWidth;
    math.classList.toggle("continues", room - math.scrollLeft > 1);
    math.tabIndex = room > 1 ? 0 : -1;
  };
  for (const math of all("div.math")) {
    math.onscroll = () => markOverflow(math);
    new ResizeObserver(math.onscroll).observe(math);
    new MutationObserver(math.onscroll).observe(math, { childList: true }); // MathJax has drawn it
  }

  // On a phone, the contents lie over the text, so they close when one of them is chosen.
  for (const dialog of all("#pst-secondary-sidebar-modal, #pst-primary-sidebar-modal")) {
    dialog.addEventListener("click", ({ target }) => target.closest("a") && dialog.close());
  }

  // A search result quotes the page's prose: no menu, no folded answer, and no TeX.
  if (typeof Search !== "undefined") {
    Search.htmlToText = (html, anchor) => {
      const article = new DOMParser().parseFromString(html, "text/html").querySelector("article, body:not(:has(article))");
      const hidden = "script, style, nav, noscript, details, figcaption, div.math, .headerlink, .buttons, .running, .coding, .exercise";
      for (const element of article.querySelectorAll(hidden)) element.remove();
      for (const math of article.querySelectorAll(".math")) {
        const tex = math.textContent.slice(2, -2);
        math.textContent = /[\\^_{]/.test(tex) ? "…" : tex;
      }
      const place = anchor && article.querySelector(`[id="${anchor.slice(1)}"]`)?.closest("section");
      return (place || article).textContent.replace(/\s+/g, " ");
    };
  }
}
