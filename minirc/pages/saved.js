// A saved page. If the lab saved it, `data` also has the choice, effects and arithmetic of the time.

import { data, readAddress, writeAddress } from "../pages/dom.js";
import { Explorer, choiceIn } from "../pages/explorer.js";

let choice;
const explorer = new Explorer((change) => {
  choice = { ...choice, ...change };
  writeAddress(choice);
  showChoice();
});
explorer.effects = data.effects ?? null;

async function showChoice() {
  if (!(await explorer.show(data.view, choice))) return;
  const { map, row, column } = data.link ?? {};
  const same = map === explorer.map.id && row === explorer.spot.row && column === explorer.spot.column;
  explorer.showArithmetic(same ? data.arithmetic : null);
}

function followAddress() {
  choice = choiceIn(location.hash ? readAddress() : (data.choice ?? {}));
  showChoice();
}

addEventListener("hashchange", followAddress);
followAddress();
