if (this.battery < api.getDocument('settings')?.lowBattery) {
  emit({name: this.name, battery: this.battery})
}
