if (this.type === 'light' && this.on) {
  const room = api.getDocument('room/' + this.room)
  emit(`${this.name} (${room?.name ?? 'no room'})`)
}
