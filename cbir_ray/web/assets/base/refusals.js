// The server's advice names options of the command line. This says it in terms of the screen.

const REWORDINGS = [
  [
    /draw a larger box, use the method hah, or index again with a lower --smallest\./,
    "draw a larger box, or choose the method “Ring histograms”.",
  ],
  [/build with --hold-out slide\./, "build the atlas again with “Hold out” set to slides."],
  [/, or exclude the slide\./, ", or choose “Other slides”."],
  [/give it one in a manifest or with `cbir-ray slides tag`/, "ask an admin to give it one"],
  [/, or index it with --mpp\./, "."],
  [/Shard \S+ did not answer in time\./, "A part of the server did not answer in time. Try again."],
  [
    /Shard \S+ has no \w+ search actor[^.]*\./,
    "A part of the server is not ready. Try again soon.",
  ],
];

export const inViewersWords = (text) =>
  REWORDINGS.reduce((said, [pattern, words]) => said.replace(pattern, words), text);
