const button = document.getElementById("copy");
button.addEventListener("click", async () => {
  const area = document.getElementById("markdown");
  try {
    await navigator.clipboard.writeText(area.value);
  } catch {
    // A page that is served over plain HTTP has no clipboard API.
    area.hidden = false;
    area.select();
    area.hidden = document.execCommand("copy");
    if (!area.hidden) return;
  }
  button.textContent = "Copied";
});
