// Who is in the room. A person is { id, name }: the id says who it is, and the name is only shown.

let present = [];

export function update({ ids, names }) {
  present = ids.map((id, i) => ({ id, name: names[i] }));
}

export const named = (name) => present.find((person) => person.name.toLowerCase() === name.toLowerCase());

// renamed returns the same person, under the latest name that the page knows.
export const renamed = (person) => present.find(({ id }) => id === person.id) ?? person;
