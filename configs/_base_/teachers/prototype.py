teacher = dict(type="PrototypeTeacher")
