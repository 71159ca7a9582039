emit(this.room, this.on ? this.watts : 0)
