// The key: asked for when the server wants one, tried before it is kept, and kept in this tab only.

import { $ } from "./dom.js";
import { state, update, watch } from "./state.js";

const REFUSED = "That key was not accepted.";
const dialog = $("#key-dialog");
let asking;

/** Opens the dialog, and tells whether it ended with a new key. Requests that wait for it share one dialog. */
export function askForKey({ isRefused = false } = {}) {
  asking ??= new Promise((resolve) => {
    const before = state.key;
    update({ needsKey: true });
    $("#key-reason").textContent = isRefused ? REFUSED : "It is kept in this tab only.";
    $("#key").value = "";
    dialog.onclose = () => {
      asking = null;
      resolve(state.key !== before);
    };
    dialog.showModal();
  });
  return asking;
}

/** Only a 401 says that a key is wrong. A 403 is for a key that is known, and may do other things. */
async function tryKey(event) {
  event.preventDefault();
  const key = $("#key").value.trim();
  const reply = await fetch("v1/models?page_size=1", { headers: { Authorization: `Bearer ${key}` } }).catch(() => null);
  if (reply && reply.status !== 401) {
    sessionStorage.setItem("lowdim-key", key);
    update({ key });
    dialog.close();
  } else {
    $("#key-reason").textContent = reply ? REFUSED : "The server cannot be reached.";
    $("#key").select();
  }
}

/** Loading the page afresh also forgets all that the key has shown. */
function forgetKey() {
  sessionStorage.removeItem("lowdim-key");
  location.reload();
}

function showButtons({ key, needsKey }) {
  $("#change-key").hidden = !key && !needsKey;
  $("#forget-key").hidden = !key;
}

watch(["key", "needsKey"], showButtons);
showButtons(state);
$("#key-dialog form").onsubmit = tryKey;
$("#change-key").onclick = () => askForKey();
$("#forget-key").onclick = forgetKey;
$("#cancel-key").onclick = () => dialog.close();
