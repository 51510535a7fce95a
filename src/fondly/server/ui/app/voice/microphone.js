// Opens the microphone.

const REFUSALS = {
  NotAllowedError: "The browser may not use the microphone. Allow it in this site's settings.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "Another program is using the microphone.",
};

/** Calls `hear` with each chunk of PCM. Resolves to a function that lets go of the microphone. */
export async function openMicrophone(hear) {
  if (!navigator.mediaDevices) throw new Error("A browser offers the microphone only on localhost or over HTTPS.");
  const stream = await navigator.mediaDevices
    .getUserMedia({ audio: { channelCount: 1, echoCancellation: true, noiseSuppression: true } })
    .catch((error) => Promise.reject(new Error(REFUSALS[error.name] ?? error.message)));
  const context = new AudioContext();
  const close = () => {
    for (const track of stream.getTracks()) track.stop();
    context.close();
  };
  try {
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
  } catch (error) {
    close();
    throw error;
  }
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0 });
  capture.port.onmessage = ({ data }) => hear(data);
  context.createMediaStreamSource(stream).connect(capture);
  return () => {
    capture.port.onmessage = null;
    close();
  };
}
